/** The HAProxy lines that `nginx.snippets: raw` lets into a backend. None starts a section, and none is nginx's. */
export const RAW_LINE =
  /^\s*((http|tcp|hash|stick|retry|default|use|force|ignore|errorfile)-[a-z-]+|acl|balance|compression|cookie|errorfile|errorloc|filter|fullconn|no option|option|redirect|retries|stick|timeout)\s/;
