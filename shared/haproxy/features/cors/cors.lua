-- Sets the variables that the rules beside this file turn into headers. If it fails, nothing is allowed.
local hawser = require("hawser")

local function set(txn, part, value)
  if value and value ~= "" then txn:set_var("txn.cors_" .. part, tostring(value)) end
end

local function requested(txn, name)
  local lines = {}
  for position = 1, txn.f:req_fhdr_cnt(name) do lines[position] = txn.sf:req_fhdr(name, position) end
  return table.concat(lines, ", ")
end

-- A browser takes `*` for a name where there are credentials, and never lets it stand for Authorization.
local function allowed(txn, list, name)
  return list == "*" and requested(txn, name) or list
end

core.register_action("judge_origin", { "http-req" }, function(txn)
  local cors, origin = hawser.data(txn, "cors"), txn.sf:req_fhdr("origin")
  if not cors or not hawser.test(cors.pattern, origin:lower()) then return end
  set(txn, "origin", cors.takesAny and not cors.credentials and "*" or origin)
  set(txn, "credentials", cors.credentials)
  if cors.exposedHeaders == "*" and cors.credentials then
    set(txn, "exposes_all", true)
  else
    set(txn, "exposedheaders", cors.exposedHeaders)
  end
  if txn.sf:method() ~= "OPTIONS" or txn.f:req_fhdr_cnt("access-control-request-method") == 0 then return end
  set(txn, "methods", allowed(txn, cors.methods, "access-control-request-method"))
  set(txn, "headers", allowed(txn, cors.headers, "access-control-request-headers"))
  set(txn, "maxage", cors.maxAge)
end)

core.register_action("match_origin", { "http-req" }, function(txn)
  local cors, origin = hawser.data(txn, "cors"), txn.sf:req_fhdr("origin")
  if cors and not cors.pattern then return set(txn, "origin", "*") end
  if cors and hawser.test(cors.pattern, origin) then set(txn, "origin", origin) end
end)
