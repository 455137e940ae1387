local basic_auth = require("basic-auth")
local digest_auth = require("digest-auth")
local hawser = require("hawser")

-- Sets txn.user if the request is signed in, and req.challenge if it is not.
hawser.request_action("check_password", hawser.waiting(function(txn)
  local check = hawser.data(txn, "password")
  local user, challenge
  if check.scheme == "digest" then
    user, challenge = digest_auth.verify(txn, check, txn.sf:req_fhdr("authorization"))
  else
    user, challenge = basic_auth.verify(txn, check)
  end
  txn:set_var(user and "txn.user" or "req.challenge", user or challenge)
end))
