/** Below the state folder. It has a folder of its own, so that the WAF's container need not see the keys. */
export const WAF_SOCKET = "waf/spoe.sock";

/** Where snippets look for the admin's Core Rule Set plugins. `hawser waf` has them there too, unless told otherwise. */
export const PLUGIN_FOLDER = "/etc/nginx/owasp-modsecurity-crs/plugins";
