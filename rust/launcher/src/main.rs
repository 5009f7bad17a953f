//! The head of the standalone `russet-server`, which carries a frozen Python behind it:
//!
//! ```text
//! this program | bundle (tar.gz) | the bundle's length (8 bytes, little-endian) | its ID (32 bytes)
//! ```
//!
//! It unpacks the bundle into the user's cache once, and then *becomes* the server. A launcher that
//! stayed on as a parent would have the wrong process ID for `kill -9` and systemd, and would clear
//! the files away from under a server that daemonizes.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use flate2::read::GzDecoder;

const TRAILER_SIZE: i64 = 40;

fn main() -> ExitCode {
    let Err(error) = launch();
    eprintln!("russet-server: {error}");
    ExitCode::FAILURE
}

fn launch() -> io::Result<Infallible> {
    let mut file = File::open(std::env::current_exe()?)?;
    let (mut length, mut id) = ([0; 8], [0; 32]);
    file.seek(SeekFrom::End(-TRAILER_SIZE))?;
    file.read_exact(&mut length)?;
    file.read_exact(&mut id)?;
    if !id.iter().all(u8::is_ascii_hexdigit) {
        return Err(io::Error::other("this file has been cut short or stripped"));
    }
    file.seek(SeekFrom::End(-TRAILER_SIZE - i64::from_le_bytes(length)))?;

    let cache = dirs::cache_dir().ok_or_else(|| io::Error::other("set XDG_CACHE_HOME or HOME"))?;
    let home = cache.join("russet").join(&*String::from_utf8_lossy(&id));
    let mut arguments = std::env::args_os();
    // The server is a Sentinel if it was started through a link named `redis-sentinel`.
    let name = arguments.next().unwrap_or_default();
    let error = match unpack_once(file, &home) {
        Ok(()) => Command::new(home.join("russet-server")).arg0(name).args(arguments).exec(),
        Err(error) => error,
    };
    Err(io::Error::other(format!(
        "cannot run from {}: {error}; set XDG_CACHE_HOME to a directory that this user can write",
        home.display()
    )))
}

/// `home` appears whole or not at all, however many servers start at once.
fn unpack_once(bundle: File, home: &Path) -> io::Result<()> {
    if home.exists() {
        return Ok(());
    }
    home.parent().map_or(Ok(()), fs::create_dir_all)?;
    let turn = File::create(home.with_extension("lock"))?;
    turn.lock()?;
    if home.exists() {
        return Ok(());
    }
    let draft = home.with_extension("draft");
    fs::create_dir_all(&draft)?;
    for entry in tar::Archive::new(GzDecoder::new(bundle)).entries()? {
        let mut entry = entry?;
        if entry.unpack_in(&draft)? && entry.header().entry_type().is_file() {
            File::open(draft.join(entry.path()?))?.sync_all()?;
        }
    }
    fs::rename(draft, home)
}
