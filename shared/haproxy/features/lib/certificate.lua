-- The client's certificate, in the forms of nginx's $ssl_client_ variables. Each reader gives nil if there is none.
local hawser = require("hawser")

local certificate = {}

-- OpenSSL's words for the usual verification errors.
local REASONS = {
  [2] = "unable to get issuer certificate",
  [3] = "unable to get certificate CRL",
  [7] = "certificate signature failure",
  [9] = "certificate is not yet valid",
  [10] = "certificate has expired",
  [12] = "CRL has expired",
  [18] = "self-signed certificate",
  [19] = "self-signed certificate in certificate chain",
  [20] = "unable to get local issuer certificate",
  [21] = "unable to verify the first certificate",
  [23] = "certificate revoked",
  [26] = "unsuitable certificate purpose",
}

local function reader(read)
  return function(txn)
    if hawser.holds(txn.f:ssl_c_used()) then return read(txn) end
  end
end

-- OpenSSL's verification code: 0 for a trusted certificate.
certificate.error = reader(function(txn) return txn.f:ssl_c_verify() or 1 end)
certificate.subject = reader(function(txn) return txn.sf:ssl_c_s_dn("", 0, "rfc2253") end)
certificate.issuer = reader(function(txn) return txn.sf:ssl_c_i_dn("", 0, "rfc2253") end)
certificate.serial = reader(function(txn) return txn.sc:hex(txn.f:ssl_c_serial()) end)
certificate.fingerprint = reader(function(txn) return txn.sc:hex(txn.f:ssl_c_sha1()):lower() end)

certificate.escaped_pem = reader(function(txn)
  local lines = txn.sc:base64(txn.f:ssl_c_der()):gsub(("."):rep(64), "%0\n"):gsub("\n$", "")
  return hawser.escape("-----BEGIN CERTIFICATE-----\n" .. lines .. "\n-----END CERTIFICATE-----\n")
end)

function certificate.verdict(txn)
  local code = certificate.error(txn)
  if not code then return "NONE" end
  return code == 0 and "SUCCESS" or "FAILED:" .. (REASONS[code] or txn.sc:x509_v_err_str(code))
end

return certificate
