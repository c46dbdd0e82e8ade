//! Rows as a download: JSON Lines, or CSV that a spreadsheet reads as text.

use axum::{
    body::Body,
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{blocking, problem::Problem, store::Page};

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Jsonl,
    Csv,
}

#[derive(Clone, Copy)]
pub struct Sheet {
    pub name: &'static str,
    /// The fields that CSV shows, in order.
    pub columns: &'static [&'static str],
    pub format: Format,
}

impl Sheet {
    /// Without the byte-order mark, Excel takes UTF-8 for the local code page.
    pub fn header(self) -> Vec<u8> {
        match self.format {
            Format::Jsonl => Vec::new(),
            Format::Csv => format!("\u{feff}{}\r\n", self.columns.join(",")).into(),
        }
    }

    pub fn rows(self, rows: &[impl Serialize]) -> Result<Vec<u8>, Problem> {
        let mut bytes = Vec::new();
        if self.format == Format::Jsonl {
            for row in rows {
                serde_json::to_writer(&mut bytes, row)?;
                bytes.push(b'\n');
            }
            return Ok(bytes);
        }
        // Quoted, or a spreadsheet that splits at semicolons could find a formula inside a cell.
        let mut builder = csv::WriterBuilder::new();
        builder.terminator(csv::Terminator::CRLF).quote_style(csv::QuoteStyle::NonNumeric);
        let mut writer = builder.from_writer(bytes);
        for row in rows {
            let row = serde_json::to_value(row)?;
            let cells = self.columns.iter().map(|column| cell(&row[column]));
            writer.write_record(cells).map_err(Problem::internal)?;
        }
        writer.into_inner().map_err(Problem::internal)
    }

    /// Streams every page. The first is fetched now, so that the likeliest failure still gets its status.
    pub async fn download_pages<Row: Serialize + Send + 'static, Fetch>(
        self,
        page: impl Fn(Option<String>) -> Fetch + Send + 'static,
    ) -> Result<Response, Problem>
    where
        Fetch: Future<Output = Result<Page<Row>, Problem>> + Send + 'static,
    {
        let written = move |fetch: Fetch| async move {
            let Page { items, next } = fetch.await?;
            Ok::<_, Problem>((blocking::run(move || self.rows(&items)).await?, next))
        };
        let (first, next) = written(page(None)).await?;
        let rest = stream::try_unfold(next, move |cursor| {
            let fetch = cursor.map(|it| written(page(Some(it))));
            async move { futures_util::future::OptionFuture::from(fetch).await.transpose() }
        });
        Ok(self
            .download(Body::from_stream(stream::iter([Ok(self.header()), Ok(first)]).chain(rest))))
    }

    pub fn download(self, body: impl Into<Body>) -> Response {
        let (kind, ending) = match self.format {
            Format::Jsonl => ("application/x-ndjson", "jsonl"),
            Format::Csv => ("text/csv; charset=utf-8", "csv"),
        };
        let file = format!("attachment; filename=\"{}.{ending}\"", self.name);
        ([(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, &file)], body.into()).into_response()
    }
}

/// An apostrophe keeps a string from being run as a formula, or changed into a number or a date.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => {
            let formula =
                text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
                    || text.starts_with(['\t', '\r', '\n', '\'']);
            let is_object = text.starts_with('{');
            let number = !is_object
                && (!text.chars().any(char::is_alphabetic) || text.parse::<f64>().is_ok());
            let guard = if !text.is_empty() && (formula || number) { "'" } else { "" };
            format!("{guard}{}", text.replace('\0', "\u{fffd}"))
        }
        Value::Number(number) if number.is_f64() => {
            format!("{:.4}", number.as_f64().unwrap_or_default())
        }
        other => other.to_string(),
    }
}
