// Every Debian package of HAProxy 3 has QUIC, so the lab builds one without it from Debian's source.
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { libraryFolders, unpackDebian, unpackDebianSource } from "./debian.js";
import { LAB, need, output } from "./prerequisites.js";

const WHY = "The lab builds an HAProxy without QUIC, so it needs make and a C compiler.";

export function haproxyWithoutQuic() {
  const program = join(LAB, "haproxy-without-quic", "haproxy");
  if (existsSync(program)) return program;
  const [make, compiler] = [need("make", WHY), need("cc", WHY)];
  const root = unpackDebian("haproxy-headers", ["libssl-dev", "liblua5.4-dev", "libpcre2-dev"]);
  const source = unpackDebianSource("haproxy", "trixie");
  console.log("Building HAProxy without QUIC");
  const folder = libraryFolders(root).find((one) => existsSync(join(one, "libssl.a")));
  const archives = (...names) => names.map((name) => join(folder, `lib${name}.a`)).join(" ");
  const headers = ["", "lua5.4", folder.split("/").at(-1)].map((name) => `-I${join(root, "usr/include", name)}`);
  const variables = {
    CC: compiler,
    TARGET: "linux-glibc",
    OPT_CFLAGS: "-O0",
    ARCH_FLAGS: "",
    CFLAGS: headers.join(" "),
    ...Object.fromEntries(["OPENSSL", "LUA", "PROMEX", "PCRE2", "PCRE2_JIT"].map((name) => [`USE_${name}`, 1])),
    SSL_LDFLAGS: archives("ssl", "crypto"),
    LUA_INC: join(root, "usr/include/lua5.4"),
    LUA_LIB_NAME: "lua5.4",
    LUA_LDFLAGS: `${archives("lua5.4")} -lm`,
    PCRE2_CONFIG: join(root, "usr/bin/pcre2-config"),
    PCRE2_LDFLAGS: archives("pcre2-posix", "pcre2-8"),
  };
  const assignments = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  output(make, ["-s", `-j${availableParallelism()}`, "haproxy", ...assignments], { cwd: source });
  mkdirSync(join(program, ".."), { recursive: true });
  renameSync(join(source, "haproxy"), program);
  rmSync(source, { recursive: true });
  return program;
}
