use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
};

use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

/// The binary, cut off from any esci, database or LLM that the developer's shell names.
pub fn esci() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_esci"));
    for (name, _) in std::env::vars_os() {
        if ["ESCI_", "OPENAI_", "DATABASE_URL"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            command.env_remove(name);
        }
    }
    // Tests already run side by side.
    command
        .env("ESCI_THREADS", "1")
        .env("ESCI_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"))
        .env_remove("LD_LIBRARY_PATH");
    command
}

/// Returns standard output.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn fails(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(
        matches!(output.status.code(), Some(1 | 2)) && log.contains(cause),
        "{}: {log}",
        output.status
    );
}

/// A running command, ended when this is dropped.
pub struct Process {
    child: Child,
    log: Arc<Mutex<String>>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (lines, log) =
            (BufReader::new(child.stderr.take().unwrap()).lines(), Arc::<Mutex<String>>::default());
        let shared = log.clone();
        std::thread::spawn(move || {
            lines.map_while(Result::ok).for_each(|line| *shared.lock().unwrap() += &(line + "\n"))
        });
        Self { child, log }
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// The rest of the first log line that holds `text`.
    pub fn wait_for(&mut self, text: &str) -> String {
        eventually(text, || {
            let exited = self.child.try_wait().unwrap();
            if exited.is_some() {
                std::thread::sleep(std::time::Duration::from_millis(500)); // Let the log drain.
            }
            let rest =
                self.log().lines().find_map(|line| Some(line.split_once(text)?.1.to_owned()));
            assert!(rest.is_some() || exited.is_none(), "it exited without logging {text:?}");
            rest
        })
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait()
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.signal(Signal::CONT);
            self.end(Signal::TERM);
        }
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}
