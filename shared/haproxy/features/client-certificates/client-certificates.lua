-- The handshake admits every certificate, so that a bad one can get an HTTP answer. This is where it is judged.
local certificate = require("certificate")
local hawser = require("hawser")

-- OpenSSL's codes for a sound certificate from an unknown issuer.
local UNKNOWN_ISSUER = { [18] = true, [19] = true, [20] = true, [21] = true, [27] = true }

local function refuse(txn, status, message, location)
  txn:set_var("txn.denied_by", "client_certificate")
  hawser.refuse(txn, status, message, { location = location })
end

-- Whether this handshake was for the request's host, and was verified against that host's authority.
local function is_own_handshake(txn, check)
  local name = txn.sf:ssl_fc_sni():lower():gsub("%.$", "")
  if name ~= txn:get_var("txn.host") then return false end
  local suffix = "|" .. txn.sf:ssl_f_key_alg() .. "|client-authority"
  return (hawser.lookup(name .. suffix) or hawser.lookup(name:gsub("^[^.]*", "") .. suffix)) == check.authority
end

local function fault_of(code, mode)
  if not code then return mode == "required" and "No client certificate was sent." end
  local is_accepted = code == 0 or mode == "any-issuer" and UNKNOWN_ISSUER[code]
  return not is_accepted and "The client certificate is not trusted."
end

local function check_subject(txn, subject, patterns)
  for _, pattern in ipairs(patterns) do
    if not (subject and hawser.test(pattern, subject)) then refuse(txn, 403, "client certificate unauthorized") end
  end
end

local function is_error_page(txn, check)
  local method = txn.sf:method()
  return (method == "GET" or method == "HEAD") and txn:get_var("txn.request_uri") == check.errorPage
end

hawser.request_action("check_client_certificate", function(txn)
  local check = hawser.data(txn, "client-certificate")
  if not hawser.holds(txn.f:ssl_fc()) then
    txn:set_var("txn.mtls_verify", "NONE")
    if not check.allowsPlain and (check.mode == "required" or check.subjects[1]) then
      txn:set_var("req.needs_tls", true)
    end
    return
  end
  if not is_own_handshake(txn, check) then refuse(txn, 421, "This connection was not made for this host.") end
  txn:set_var("txn.mtls_verify", certificate.verdict(txn))
  local fault = fault_of(certificate.error(txn), check.mode)
  if fault then
    if not is_error_page(txn, check) then refuse(txn, check.errorPage and 302 or 400, fault, check.errorPage) end
    return
  end
  local subject = certificate.subject(txn)
  check_subject(txn, subject, check.subjects)
  if not subject then return end
  txn:set_var("req.subject", subject)
  txn:set_var("req.issuer", certificate.issuer(txn))
  if check.forwardsCertificate then txn:set_var("req.pem", certificate.escaped_pem(txn)) end
end)
