-- Replaces errors by pages from the default backend. Where no page can be had, a plain one stands in.
local copies = require("copies")
local hawser = require("hawser")
local http_text = require("http_text")
local program_pages = require("program_pages")
local subrequest = require("subrequest")
local text = require("text")
local upstream = require("upstream")
local wake_pager = require("pager")

local NOT_FOUND_BACKEND = "default_backend"
local JSON = "application/json"
local DENIALS = { [401] = true, [403] = true, [407] = true }
local READS = { GET = true, HEAD = true, OPTIONS = true }
-- These would get a part of the page, or none of it.
local CONDITIONS = { "range", "if-range", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since" }
-- What a client needs from the original to try again.
local KEPT_HEADERS = { "www-authenticate", "proxy-authenticate", "retry-after", "allow" }
local FRAMING = { ["content-length"] = true, ["transfer-encoding"] = true }

local function format_of(txn)
  local first = (http_text.sent_headers(txn).accept or {})[1] or ""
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
    wants_body = "large",
  }))
end

local function fault_of(page, pages)
  if page.body == "" and not page.headers.location then return "empty" end
  return #page.body > math.max(pages.largest, pages.largestAnswer) and "too_large"
end

-- The page as the client is to get it. If there is none, the cause follows.
local function page_for(txn, pages, status, is_denial, kept)
  local page, cause = fetch(txn, pages, status)
  cause = cause or fault_of(page, pages)
  if cause then return nil, cause end
  for name, values in pairs(kept or {}) do page.headers[name] = values end
  local is_json = not pages.isProxied and format_of(txn) == JSON and page.body:find("^%s*[{[]")
  page.headers["content-type"] = is_json and { JSON } or page.headers["content-type"] or { "text/html" }
  local hides_failed_write = page.status < 300 and not READS[txn.sf:method()]
  if is_denial or hides_failed_write or not pages.isProxied then page.status = status end
  return page
end

-- Answers with a page that fits in a buffer. A larger one is kept under `txn.large_page` if something can send it.
-- Returns that page, or counts why there is none.
local function serve(txn, pages, status, is_denial, kept, can_send_large)
  local page, cause = page_for(txn, pages, status, is_denial, kept)
  local resource = txn:get_var("txn.resource_id")
  if page then
    local fits = #page.body <= pages.largestAnswer
    if fits or txn.sf:method() == "HEAD" then
      hawser.respond(txn, page.status, page.headers, fits and page.body or "")
    end
    local id = can_send_large and copies.add(page, #page.body, resource)
    if id then
      hawser.state(txn).large_page = page
      txn:set_var("txn.large_page", id)
      return page
    end
    cause = can_send_large and "overloaded" or "too_large"
  end
  subrequest.count("error_page", cause, resource)
end

-- Without a page, the rule that follows gives its own plain answer.
local function serve_own(txn, status, is_denial, kept)
  local pages = hawser.data(txn, "error_pages")
  if pages and pages.statuses[tostring(status)] then serve(txn, pages, status, is_denial, kept, true) end
end

core.register_action("error_page", { "http-res" }, function(txn)
  local status, original, kept = txn.f:status(), txn.http:res_get_headers(), {}
  for _, name in ipairs(KEPT_HEADERS) do
    kept[name] = original[name] and table.move(original[name], 0, #original[name], 1, {})
  end
  local pages, has_filter = hawser.data(txn, "error_pages"), txn:get_var("txn.packed") or txn:get_var("txn.has_pager")
  local page = serve(txn, pages, status, DENIALS[status], kept, has_filter)
  if not page then hawser.send_page(txn, status, kept, pages.statuses[tostring(status)]) end
  -- The filter changes the body.
  wake_pager()
  txn.http:res_set_status(page.status)
  for name in pairs(original) do
    if not FRAMING[name] then txn.http:res_del_header(name) end
  end
  for name, values in pairs(page.headers) do
    for _, value in ipairs(values) do txn.http:res_add_header(name, value) end
  end
end)

core.register_action("denial_page", { "http-req" }, function(txn, status)
  local challenge = status == "401" and txn:get_var("req.challenge")
  local kept = { ["www-authenticate"] = challenge and { challenge } or nil }
  program_pages.serve(txn, tonumber(status), kept)
  serve_own(txn, tonumber(status), true, kept)
end, 1)

core.register_action("unavailable_page", { "http-req" }, function(txn)
  local backend = txn:get_var("txn.backend_name")
  if upstream.has_endpoints(txn, backend) then return end
  serve_own(txn, backend == NOT_FOUND_BACKEND and 404 or 503, false)
end)

core.register_service("large_page", "http", function(applet)
  local page = copies.get(applet:get_var("txn.large_page"))
  applet:set_status(page.status)
  for name, values in pairs(page.headers) do
    for _, value in ipairs(values) do applet:add_header(name, value) end
  end
  applet:add_header("content-length", #page.body)
  applet:start_response()
  applet:send(page.body)
  copies.drop(page)
end)
