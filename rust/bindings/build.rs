//! Builds Lua from the `lua-src` crate, with the amendments in `src/lua/amendments.h`.

use std::env;

fn main() {
    // `lua-src` takes options for the compiler in no other way. The path is relative because the
    // variable is split at spaces.
    let given = env::var("CFLAGS").unwrap_or_default();
    // SAFETY: no other thread has started.
    unsafe { env::set_var("CFLAGS", format!("{given} -Isrc/lua -DLUA_USER_H=<amendments.h>")) };
    let lua = lua_src::Build::new().build(lua_src::Lua51);
    println!("cargo::rerun-if-changed=src/lua/amendments.h");
    println!("cargo::rerun-if-env-changed=CFLAGS");
    println!("cargo::rustc-link-search=native={}", lua.lib_dir().display());
    for library in lua.libs() {
        // Whole, because the linker meets `mlua-sys`, which calls into it, only afterwards.
        println!("cargo::rustc-link-lib=static:+whole-archive={library}");
    }
}
