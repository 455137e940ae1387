-- Replaces errors by pages from the default backend. Where no page can be had, the original goes on.
local hawser = require("hawser")
local program_pages = require("program_pages")
local subrequest = require("subrequest")
local text = require("text")
local upstream = require("upstream")

local NOT_FOUND_BACKEND = "default_backend"
local JSON = "application/json"
local DENIALS = { [401] = true, [403] = true, [407] = true }
local READS = { GET = true, HEAD = true, OPTIONS = true }
-- These would get a part of the page, or none of it.
local CONDITIONS = { "range", "if-range", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since" }
-- What a client needs from the original to try again.
local KEPT_HEADERS = { "www-authenticate", "proxy-authenticate", "retry-after", "allow" }

local function format_of(txn)
  local first = (text.sent_headers(txn).accept or {})[1] or ""
  return first:lower():match("^%s*(application/json)%f[,; %z]") or "text/html"
end

local function fetch(txn, pages, status)
  local headers, uri = subrequest.client_headers(txn, pages.destination), txn:get_var("txn.request_uri")
  local accept = pages.isProxied and table.concat(headers.accept or {}, ", ") or format_of(txn)
  for _, name in ipairs(CONDITIONS) do headers[name] = nil end
  subrequest.remove_headers(headers, (hawser.data(txn, "auth") or {}).identityHeaders or {})
  for name, value in pairs(pages.headers) do headers[name] = { value } end
  headers["x-code"] = { tostring(status) }
  headers["x-format"] = accept ~= "" and { accept } or nil
  headers["x-original-uri"] = { uri }
  headers["x-request-id"] = { txn:get_var("txn.request_id") }
  headers["x-forwarded-for"] = { txn.sf:src() }
  local method = txn.sf:method()
  return subrequest.ask(subrequest.prepare(txn, pages.destination, {
    method = pages.isProxied and method ~= "HEAD" and method or "GET",
    path = "/" .. (uri:match("%?.*") or ""),
    host = text.read(txn, "hostHeader"),
    headers = headers,
    wants_body = true,
  }))
end

local function serve(txn, status, is_denial, kept)
  local pages = hawser.data(txn, "error_pages")
  if not pages or not pages.statuses[tostring(status)] then return end
  local page, cause = fetch(txn, pages, status)
  cause = cause or (page.body == "" and "empty") or (#page.body > pages.largest and "too_large")
  if cause then return subrequest.count("error_page", cause, txn:get_var("txn.resource_id")) end
  for name, values in pairs(kept or {}) do page.headers[name] = values end
  local is_json = not pages.isProxied and format_of(txn) == JSON and page.body:find("^%s*[{[]")
  page.headers["content-type"] = is_json and { JSON } or page.headers["content-type"] or { "text/html" }
  local hides_failed_write = page.status < 300 and not READS[txn.sf:method()]
  local keeps_status = is_denial or hides_failed_write or not pages.isProxied
  hawser.respond(txn, keeps_status and status or page.status, page.headers, page.body)
end

core.register_action("error_page", { "http-res" }, function(txn)
  local status, original, kept = txn.f:status(), txn.http:res_get_headers(), {}
  for _, name in ipairs(KEPT_HEADERS) do
    kept[name] = original[name] and table.move(original[name], 0, #original[name], 1, {})
  end
  serve(txn, status, DENIALS[status], kept)
end)

core.register_action("denial_page", { "http-req" }, function(txn, status)
  local kept = { ["www-authenticate"] = status == "401" and txn:get_var("req.challenge") or nil }
  program_pages.serve(txn, tonumber(status), kept)
  serve(txn, tonumber(status), true, kept)
end, 1)

core.register_action("unavailable_page", { "http-req" }, function(txn)
  local backend = txn:get_var("txn.backend_name")
  if not upstream.has_endpoints(txn, backend) then serve(txn, backend == NOT_FOUND_BACKEND and 404 or 503, false) end
end)
