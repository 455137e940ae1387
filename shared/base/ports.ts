/** The defaults of the agent's flags. */
export const AGENT_PORTS = { http: 8080, https: 8443, status: 8404, health: 10_254 };

export const WAF_HEALTH_PORT = 10_246;
