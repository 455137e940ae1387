-- The filter of the backend `detour`, which sends large pages. Returns a function to call when one has been stored.
local copies = require("copies")
local page_feed = require("page_feed")

-- HAProxy looks a callback up each time, and calling one costs a tenth of a request. So it is here only while needed.
local due = {}
local Instance = { __index = due }

local Pager = { id = "pager", flags = filter.FLT_CFG_FL_HTX }

function Pager.new() return setmetatable({}, Instance) end

function Pager:http_headers(txn, message)
  self.page = message:is_resp() and page_feed(txn, message)
  if self.page then
    self.http_payload = Pager.http_payload
    filter.register_data_filter(self, message.channel)
  elseif copies.are_gone() then
    due.http_headers = nil
  end
  return filter.CONTINUE
end

function Pager:http_payload(_, message) return self.page(message) end

core.register_filter("pager", Pager, function(pager) return pager end)

return function() due.http_headers = Pager.http_headers end
