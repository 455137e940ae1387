/** The time that the rules take grows with the body, so each so many bytes add one `waf.timeout` to the deadline. */
export const BYTES_PER_TIMEOUT = 65_536;
