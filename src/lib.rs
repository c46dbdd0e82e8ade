//! esci says which sentences of a prompt caused which sentences of an LLM's answer.
//!
//! Its interfaces are the `esci` command and its HTTP API; this library only holds their code.
//!
//! | term | meaning |
//! |---|---|
//! | Conversation | A prompt and its answer as messages and parts, whichever form they came in |
//! | Pair | A conversation with what is known of it: the LLM, labels, other answers and metadata |
//! | Span | A range of bytes in one part of a conversation. It does not depend on the splitter |
//! | Target, candidate | An answer sentence to explain; a prompt sentence that may be its cause |
//! | Interpreter | The network that scores candidates for a target |
//! | Energy model | The network that says how well an answer fits a prompt. It trains the interpreter |
//! | Asker | The network that scores who asked for a tool call |
//! | Entailer | The network that reads a claim beside its evidence |
//! | Reader | The frozen language model whose attention `deep` uses |
//! | Featuriser | The version of the numbers, such as shared words, that go beside embeddings |
//! | Bundle | A model as files |
//! | Grounding | The LLM's reply to a prompt with some spans removed. The *control* has none removed |
//! | Gate | The test that a fine-tune must pass to become active, on prompts kept out of training |
//! | Trace | The records of one conversation's turns, or of the calls under one trace id |
//! | Record | A stored explanation with its request |
//! | Piece | A message's part of a request, or its sentences. Records share them |
//! | Finding, occurrence | Something to look at; one record's instance of it |
//! | Lease | One worker's right to one job, for a time |

mod blocking;
mod chat;
mod cli;
mod data;
mod duration;
mod eval;
mod explain;
mod files;
mod guard;
mod import;
mod jobs;
mod json;
mod llm;
mod memo;
mod metrics;
mod model;
mod notify;
mod observer;
mod problem;
mod progress;
mod random;
mod secrets;
mod serve;
mod size;
mod store;
mod table;
mod text;
mod train;
mod warning;

pub use cli::main;
