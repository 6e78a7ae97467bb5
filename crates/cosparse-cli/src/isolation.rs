//! Running one job of a batch in a process of its own, so that it dies alone if memory runs out.

use crate::failure::Result;
use crate::summary::Summary;

pub type Work<'a> = &'a mut dyn FnMut(&mut Summary) -> Result<()>;

#[cfg(not(target_os = "linux"))]
pub fn isolated(summary: &mut Summary, work: Work) -> Result<()> {
    work(summary)
}

#[cfg(target_os = "linux")]
pub fn isolated(summary: &mut Summary, work: Work) -> Result<()> {
    use std::io::{BufRead, BufReader, Write};
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use crate::failure::{Failure, failure};

    let Ok((reader, mut writer)) = std::io::pipe() else {
        return work(summary);
    };
    // SAFETY: the child runs only the job, which never enters Python and whose thread pool starts
    // afresh after a fork. It leaves by `_exit`, and so never returns into the parent's state.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return work(summary);
    }
    if child == 0 {
        // SAFETY: this only asks for a signal, so that the job ends when the command is killed.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
        _ = catch_unwind(AssertUnwindSafe(|| {
            let outcome = match work(summary) {
                Ok(()) => summary.to_message(),
                Err(failure) => failure.to_message(),
            };
            writer.write_all(format!("{outcome}\n").as_bytes())
        }));
        // SAFETY: the job's files are closed, and what else is buffered belongs to the parent.
        unsafe { libc::_exit(0) };
    }
    drop(writer);
    let (mut line, mut status) = (String::new(), 0);
    _ = BufReader::new(reader).read_line(&mut line);
    // SAFETY: the process is our child, and `status` outlives the call.
    while unsafe { libc::waitpid(child, &mut status, 0) } < 0
        && std::io::Error::last_os_error().kind() == std::io::ErrorKind::Interrupted
    {}
    let Ok(message) = serde_json::from_str(&line) else {
        return Err(match libc::WTERMSIG(status) {
            libc::SIGABRT | libc::SIGKILL => failure!("its job ran out of memory, or was killed"),
            0 => failure!("its job failed"),
            signal => failure!("its job was ended by signal {signal}"),
        });
    };
    Failure::from_message(&message).map_or(Ok(()), Err)?;
    summary.take_message(message);
    Ok(())
}
