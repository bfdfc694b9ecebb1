//! A planner that runs a language model in this process, on the CPU.

use std::fmt;
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{Cache, Config, Llama, LlamaConfig};
use serde::de::IgnoredAny;
use tokenizers::Tokenizer;

use crate::{Plan, PlanError, Planner, Request};

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const ANSWER_TOKENS_MAX: usize = 512;
/// The answer is begun for the model, and one exchange is shown, which keeps small ones to the format.
const OPENING: &str = r#"{"steps": [""#;
const EXAMPLE: [&str; 2] = [
    "Copy a.txt into a new folder old",
    r#"{"steps": ["mkdir old", "cp a.txt old/"]}"#,
];
const CHAT_ML: Template = Template {
    start: "",
    open: ["<|im_start|>", "\n"],
    end: "<|im_end|>",
    gap: "\n",
};
const LLAMA_3: Template = Template {
    start: "<|begin_of_text|>",
    open: ["<|start_header_id|>", "<|end_header_id|>\n\n"],
    end: "<|eot_id|>",
    gap: "",
};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// An instruction-tuned model of the Llama architecture, such as SmolLM2, with its weights in one
/// safetensors file. It decodes greedily, so the same request gets the same plan.
pub struct LocalPlanner {
    model: Llama,
    config: Config,
    tokenizer: Tokenizer,
    template: &'static Template,
}

/// The marks around a turn of a chat.
struct Template {
    start: &'static str,
    /// Before and after the role.
    open: [&'static str; 2],
    end: &'static str,
    gap: &'static str,
}

impl LocalPlanner {
    /// Loads the model from a folder, or else downloads the one of that name from the Hugging Face hub.
    /// The hub's client obeys `HF_HOME` and `HF_ENDPOINT`, and keeps what it has downloaded.
    ///
    /// # Errors
    /// If there is no such model, or it is of another architecture or chat format.
    pub fn load(name_or_folder: impl AsRef<Path>) -> Result<Self, PlanError> {
        let source = name_or_folder.as_ref();
        find(source)
            .and_then(|files| Self::from_files(&files))
            .map_err(|error| {
                PlanError::planner(format!(
                    "cannot load the model {source:?}: {error}; give a hub name such as \
                 HuggingFaceTB/SmolLM2-135M-Instruct, or a folder with {}",
                    FILES.join(", ")
                ))
            })
    }

    fn from_files([config, tokenizer, weights]: &[PathBuf; 3]) -> Result<Self, Failure> {
        let config: serde_json::Value = serde_json::from_slice(&std::fs::read(config)?)?;
        if config["model_type"] != "llama" {
            return Err(format!(
                "its architecture is {}, not \"llama\"",
                config["model_type"]
            )
            .into());
        }
        let config = serde_json::from_value::<LlamaConfig>(config)?.into_config(false);
        if config.num_attention_heads == 0 || config.num_key_value_heads == 0 {
            return Err("it has no attention heads".into());
        }
        let tokenizer = Tokenizer::from_file(tokenizer)?;
        let template = [&CHAT_ML, &LLAMA_3]
            .into_iter()
            .find(|known| tokenizer.token_to_id(known.end).is_some());
        let template = template.ok_or("its chat format is neither ChatML nor Llama 3's")?;
        let weights = VarBuilder::from_buffered_safetensors(
            std::fs::read(weights)?,
            DType::F32,
            &Device::Cpu,
        )?;
        Ok(Self {
            model: Llama::load(weights, &config)?,
            config,
            tokenizer,
            template,
        })
    }

    fn answer(&self, request: &Request) -> Result<String, Failure> {
        let prompt = self.tokenizer.encode(self.template.chat(request), false)?;
        if prompt.len() + ANSWER_TOKENS_MAX > self.config.max_position_embeddings {
            return Err("the request is longer than the model's context".into());
        }
        let mut cache = Cache::new(true, DType::F32, &self.config, &Device::Cpu)?;
        let end = self.tokenizer.token_to_id(self.template.end);
        let (mut fresh, mut position) = (prompt.get_ids().to_vec(), 0);
        let (mut tokens, mut text) = (Vec::new(), OPENING.to_owned());
        while tokens.len() < ANSWER_TOKENS_MAX && is_open(&text) {
            let input = Tensor::new(&fresh[..], &Device::Cpu)?.unsqueeze(0)?;
            let next = self
                .model
                .forward(&input, position, &mut cache)?
                .flatten_all()?
                .argmax(0)?
                .to_scalar()?;
            if Some(next) == end {
                break;
            }
            position += fresh.len();
            fresh = vec![next];
            tokens.push(next);
            text = OPENING.to_owned() + &self.tokenizer.decode(&tokens, true)?;
        }
        Ok(text)
    }
}

impl Planner for LocalPlanner {
    fn plan(&mut self, request: &Request) -> Result<Plan, PlanError> {
        let failed = |error| {
            PlanError::planner(format!(
                "the local model failed: {error}; use another model"
            ))
        };
        let answer = self.answer(request).map_err(failed)?;
        if is_open(&answer) {
            return Err(PlanError::answer(
                "the model never finished it; ask in other words, or use a larger one",
            ));
        }
        Plan::from_answer(&answer)
    }
}

impl Template {
    fn chat(&self, request: &Request) -> String {
        let open = |role| [self.open[0], role, self.open[1]].concat();
        let turns = [
            ("system", request.instructions().to_owned()),
            (
                "user",
                Request::new(EXAMPLE[0])
                    .with_files(vec!["a.txt".into()], false)
                    .prompt(),
            ),
            ("assistant", EXAMPLE[1].into()),
            // A file's name must not be able to end the turn.
            ("user", request.prompt().replace("<|", "< |")),
        ];
        let turns: String = turns
            .map(|(role, text)| [&open(role), &text, self.end, self.gap].concat())
            .concat();
        [self.start, &turns, &open("assistant"), OPENING].concat()
    }
}

/// Whether more text could still complete the JSON value.
fn is_open(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_err_and(|error| error.is_eof())
}

fn find(source: &Path) -> Result<[PathBuf; 3], Failure> {
    if source.is_dir() {
        return Ok(FILES.map(|file| source.join(file)));
    }
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphanumeric())
            && word
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    let is_hub_name = |name: &&str| {
        name.split_once('/')
            .is_some_and(|(owner, name)| is_word(owner) && is_word(name))
    };
    let name = source
        .to_str()
        .filter(is_hub_name)
        .ok_or("there is no such folder")?;
    let hub = hf_hub::api::sync::ApiBuilder::from_env()
        .with_progress(false)
        .with_retries(2)
        .build()?;
    let [config, tokenizer, weights] = FILES;
    let repository = hub.model(name.into());
    Ok([
        repository.get(config)?,
        repository.get(tokenizer)?,
        repository.get(weights)?,
    ])
}

impl fmt::Debug for LocalPlanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalPlanner").finish_non_exhaustive()
    }
}
