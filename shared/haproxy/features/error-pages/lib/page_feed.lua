-- Puts an error page that is too large for a script's answer in the place of a response's body. For filters.
local copies = require("copies")
local Feed = require("feed")

-- Call it with the response's headers. Nil without such a page, and otherwise what `http_payload` is to call.
return function(txn, message)
  local page = copies.get(txn:get_var("txn.large_page"))
  if not page then return end
  -- Compression has had its say by now, about a body that is dropped.
  message:del_header("content-encoding")
  for _, value in ipairs(page.headers["content-encoding"] or {}) do message:add_header("content-encoding", value) end
  local framing = txn.sf:res_fhdr("content-length") .. txn.sf:res_fhdr("transfer-encoding")
  local has_end_mark = framing ~= "" or txn.sf:res_ver() == "2.0"
  message:set_body_len(#page.body)
  local feed = Feed.new(copies.reader(page))
  return function(passing) return feed:in_place_of(passing, has_end_mark) end
end
