//! What the README and the docs show or name keeps working, through the facade alone.

mod blocks;
mod names;
