//! Moves work that would hold up a tokio thread onto the blocking pool.

/// Keeps the caller's tracing span, and turns a panic into an error.
pub async fn run<T, E>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
where
    T: Send + 'static,
    E: From<anyhow::Error> + Send + 'static,
{
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work)).await.map_err(anyhow::Error::from)?
}
