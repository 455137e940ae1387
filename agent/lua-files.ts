/** Path below `lua/` to content, for every .lua file of shared/haproxy/features. scripts/build.js fills it in. */
declare const HAWSER_LUA_FILES: Readonly<Record<string, string>>;

export const LUA_FILES = HAWSER_LUA_FILES;
