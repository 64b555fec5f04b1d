//! Runs HTTP request handlers on their own thread, so that one that panics or hangs cannot stop
//! delivery.

use std::cell::Cell;

use anyhow::Result;

thread_local! {
    static IS_APART: Cell<bool> = const { Cell::new(false) };
}

/// Makes a panic end the process, except on the threads of [`run_apart`]. Tokio would end only the
/// task that panicked, and it is better for the relay to be restarted than to run on without it.
pub fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if !IS_APART.get() {
            std::process::exit(101);
        }
    }));
}

/// Runs `work` on a thread and a runtime of its own. There, a panic ends only its task.
pub fn run_apart(work: impl Future<Output = ()> + Send + 'static) -> Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder
        .enable_all()
        .on_thread_start(|| IS_APART.set(true))
        .build()?;
    std::thread::Builder::new()
        .name("requests".into())
        .spawn(move || {
            IS_APART.set(true);
            runtime.block_on(work)
        })?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If the panic is not contained, the panic hook exits the whole test process.
    #[tokio::test]
    async fn work_apart_can_panic_and_hang_without_harm() {
        exit_on_panic();
        let (survived, has_survived) = tokio::sync::oneshot::channel();
        let (_never, hang) = std::sync::mpsc::channel::<()>();
        run_apart(async move {
            _ = survived.send(
                tokio::spawn(async { panic!("a request's own trouble") })
                    .await
                    .is_err(),
            );
            _ = hang.recv();
        })
        .unwrap();
        assert_eq!(has_survived.await, Ok(true));
    }
}
