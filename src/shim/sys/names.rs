//! Where the C library looks up the names of users and hosts.

/// Keeps a static program to the look-ups that are linked into it: the files in `/etc`, and DNS.
///
/// glibc would otherwise load each module that `/etc/nsswitch.conf` names. A module brings the
/// host's own C library with it, and two of those in one process can crash it.
pub fn use_builtin_name_services() {
    #[cfg(target_env = "gnu")]
    if cfg!(target_feature = "crt-static") {
        use std::ffi::{c_char, c_int};

        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        for (database, services) in
            [(c"passwd", c"files"), (c"group", c"files"), (c"hosts", c"files dns")]
        {
            // SAFETY: both arguments are C strings that last for ever, and each program calls this
            // first, before it has a second thread. After a failure, look-ups fail as well.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}
