//! Periods in flags, such as `500ms` or `30d`.

use std::time::Duration;

/// Bounded, so that adding one to a time cannot overflow here or in Postgres.
const LONGEST: Duration = Duration::from_hours(100 * 365 * 24);

pub fn positive(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(period) if !period.is_zero() && period <= LONGEST => Ok(period),
        _ => Err("expected a period above zero with its unit, such as 500ms, 2m or 30d".into()),
    }
}
