/** Below the state folder. It has a folder of its own, so that the WAF's container need not see the keys. */
export const WAF_SOCKET = "waf/spoe.sock";
