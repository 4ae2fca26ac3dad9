//! The `bellsolve` command.

mod cli;

/// Where the standard library cannot get memory it aborts, which would tell a script nothing.
extern "C" fn on_abort(_: libc::c_int) {
    const MESSAGE: &str = "error: bellsolve had to stop, most likely because it is out of memory\n";
    // SAFETY: both calls are allowed in a signal handler, and the message is a constant.
    unsafe {
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        libc::_exit(3);
    }
}

fn main() {
    // SAFETY: this is the only thread so far.
    unsafe { cli::mend_driver_list() };
    bellsolve::allow_build_helpers();
    // SAFETY: the handler has the type that `signal` expects.
    unsafe { libc::signal(libc::SIGABRT, on_abort as *const () as libc::sighandler_t) };
    let code = cli::run();
    // SAFETY: everything has been written and flushed. What is skipped is a GPU driver's own shutdown, which takes
    // long and can crash while another thread is still starting that driver.
    unsafe { libc::_exit(code) }
}
