//! One reader for each provider's own parts. Each `part` says whether the part was one of its own.

pub mod anthropic;
pub mod bedrock;
pub mod gemini;
pub mod genai;
pub mod openai;
pub mod responses;
pub mod vercel;
