-- Leaves a cached pass where the rules of shared/haproxy/features/auth/recall.ts find it.
local text = require("text")

local recall = {}

local FILE = "maps/auth-recall.map"
local LARGEST_HEADERS = 6000

-- A string behind its length, in HAProxy's variable-length integers.
local function counted(value)
  local length, bytes = #value, {}
  if length >= 240 then
    bytes[1], length = (length | 240) & 255, (length - 240) >> 4
    while length >= 128 do bytes[#bytes + 1], length = (length | 128) & 255, (length - 128) >> 7 end
  end
  bytes[#bytes + 1] = length
  return string.char(table.unpack(bytes)) .. value
end

-- The rules see the headers as they are now, and the cache key was made from those that the client sent.
local function is_as_sent(txn, name)
  return txn.sf:req_fhdr(name) == text.read(txn, "header", name)
end

-- Call it before the identity headers are set, since Authorization may be one of them.
function recall.remember(txn, names, answer)
  local digest = txn:get_var("req.recall_digest")
  if not digest or not answer.expiry or not is_as_sent(txn, "authorization") or not is_as_sent(txn, "cookie") then
    return
  end
  local removed, added = "", ""
  for _, name in ipairs(names) do
    removed = removed .. counted(name)
    for _, value in ipairs(answer.headers[name] or {}) do
      -- HAProxy would read an empty value as the end of the list.
      if value == "" then return end
      added = added .. counted(name) .. counted(value)
    end
  end
  if #removed + #added > LARGEST_HEADERS then return end
  local fields = { digest, answer.expiry, txn.c:base64(removed .. "\0"), txn.c:base64(added .. "\0\0") }
  core.set_map(FILE, tostring(txn:get_var("req.recall_slot")), table.concat(fields, "|"))
end

return recall
