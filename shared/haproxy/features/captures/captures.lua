-- Keeps a route's values for the access log, as HAProxy writes captured headers.
local hawser = require("hawser")
local samples = require("samples")

-- All of them together leave room for the rest of the line.
local LONGEST = 4096

local function encode(byte) return string.format("#%02X", byte:byte()) end

hawser.request_action("capture", function(txn)
  local wanted, values = hawser.data(txn, "captures"), {}
  if not wanted then return end
  for position, sample in ipairs(wanted.samples) do
    local value = tostring(samples.read(txn, sample) or "")
    values[position] = value:sub(1, wanted.length):gsub('[%z\1-\31\127-\255"#{|}]', encode)
  end
  txn:set_var("txn.captures", "{" .. table.concat(values, "|"):sub(1, LONGEST) .. "}")
end)
