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

/// For long work. It gets a thread of its own at low priority, which libtorch's helper threads
/// inherit, so that it takes only the processor time that serving leaves.
pub async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    with_niceness(5, work).await
}

/// As [`in_background`], for work that any caller can start and that others must not notice.
pub async fn in_spare_time<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    with_niceness(12, work).await
}

async fn with_niceness<T: Send + 'static>(
    niceness: i32,
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let span = tracing::Span::current();
    let (sender, result) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().name("background".into()).spawn(move || {
        let _ = rustix::process::nice(niceness); // On Linux this is per thread.
        let _ = sender.send(span.in_scope(work));
    })?;
    result.await.map_err(|_| anyhow::anyhow!("the work panicked; the log gives the cause"))?
}
