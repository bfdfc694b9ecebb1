//! The log as its users see it. One test binary, so that it links once.

mod queries;
