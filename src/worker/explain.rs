use super::attempt::Attempt;

pub async fn run(_: &Attempt<'_>) -> anyhow::Result<()> {
    anyhow::bail!("this kind of job is not built yet")
}
