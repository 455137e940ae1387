-- Rewrites and redirects.
local hawser = require("hawser")
local paths = require("paths")
local text = require("text")

local urls = {}

local DEFAULT_PORTS = { http = 80, https = 443 }
local SURELY_FITS = 1024

-- What nginx escapes in a path that it has rewritten, and in a capture that it puts into a query.
local NEVER_RAW = '%z\1-\32\127-\255"#<>\\^`{|}'
local IN_PATH, IN_ARGUMENT = "[" .. NEVER_RAW .. "%%?]", "[" .. NEVER_RAW .. "%%?&+;]"
local IN_ESCAPED_PATH = "[" .. NEVER_RAW .. "]"
local UNSENDABLE = "[%z\1-\32\127-\255#]"

local function escape_argument(value) return hawser.escape(value, IN_ARGUMENT) end
local function escape_location(value) return hawser.escape(value, '[%z\1-\32\127-\255%%?#"]') end

-- nginx escapes captures again only if the client's path held something that decoding changes.
local function is_quoted(txn) return text.read(txn, "requestUri"):find("^[^?]*[%%+]") ~= nil end

-- `style` is the route's `redirectStyle`, which says how a path is written.
function urls.redirect(txn, status, location, style)
  if location:sub(1, 1) == "/" and style and style.isAbsolute then
    local scheme, authority, port = txn:get_var("txn.scheme"), text.read(txn, "hostHeader"), txn.f:dst_port()
    if style.namesPort then
      authority = txn:get_var("txn.host") .. (port == DEFAULT_PORTS[scheme] and "" or ":" .. port)
    end
    location = scheme .. "://" .. authority .. location
  end
  hawser.respond(txn, status, { location = hawser.escape(location, "[%z\1-\32\127-\255]") })
end

-- A location from text. What the client sent must not turn a path into //other.host.
function urls.location(txn, parts, escape)
  local location = text.expand(txn, parts, escape or hawser.escape_path)
  if type(parts[1]) == "string" and parts[1]:sub(1, 2) == "//" then return location end
  return (location:gsub("^/[/\\]+", "/"))
end

local function is_written_to_climb(target)
  for _, part in ipairs(target) do
    if type(part) == "string" and part:find("..", 1, true) then return true end
  end
end

-- nginx takes the whole result for a decoded path, so a `%` from a variable or from a snippet's target is escaped too.
local function rewritten_path(txn, rewrite)
  local pieces = {}
  for position, part in ipairs(rewrite.target) do
    local is_escaped = rewrite.isWrittenEscaped and type(part) == "string"
    pieces[position] = hawser.escape(text.expand(txn, { part }), is_escaped and IN_ESCAPED_PATH or IN_PATH)
  end
  return table.concat(pieces)
end

-- Sets the "path" or the "query". Escaping can triple it, and a script is not told when the old one has stayed.
local function set_part(txn, part, value)
  local page_url = hawser.state(txn).page_url
  if page_url then
    page_url[part] = value
    return
  end
  txn.http["req_set_" .. part](txn.http, value)
  if #value < SURELY_FITS or txn.sf[part](txn.sf) == value then return end
  txn:set_var("txn.denied_by", "url_size")
  hawser.send_page(txn, 414)
end

function urls.set_path(txn, path) set_part(txn, "path", path) end

-- Carries out a `Rewrite` of shared/routing/program.ts. Returns whether it matched, and the location if it redirects.
function urls.rewrite(txn, rewrite)
  local state = hawser.state(txn)
  if rewrite.pattern then
    local captures = hawser.match(rewrite.pattern, text.read(txn, "path"))
    if not captures then return false end
    state.captures = captures
  end
  local added = rewrite.query and text.expand(txn, rewrite.query, is_quoted(txn) and escape_argument) or ""
  local kept = rewrite.dropsQuery and "" or text.read(txn, "query")
  local query = added .. (rewrite.query and kept ~= "" and "&" or "") .. kept
  if rewrite.redirect then
    local location = urls.location(txn, rewrite.target, is_quoted(txn) and escape_location)
    return true, location .. ((query ~= "" or rewrite.query) and "?" .. query or "")
  end

  local path = rewritten_path(txn, rewrite)
  if path:sub(1, 1) ~= "/" then path = "/" .. path end
  state.path = hawser.unescape(path)
  -- With `/pub(.*)` rewritten to `/public/$1`, a request for `/pub../admin` would leave the folder.
  if paths.climbs(state.path) and not is_written_to_climb(rewrite.target) then hawser.send_page(txn, 400) end
  set_part(txn, "path", path)
  if rewrite.query or rewrite.dropsQuery or query == "" then urls.set_query(txn, query) end
  return true
end

-- Carries out a `PathSubstitution` of shared/routing/directives.ts. Another spelling of the path is no way round it.
function urls.substitute(txn, substitution)
  local sent = txn.sf:path()
  local captures = hawser.match(substitution.pattern, sent)
    or hawser.match(substitution.pattern, paths.normalise(hawser.unescape(sent)) or sent)
  if not captures then return end
  local path = hawser.escape(text.with_captures(txn, captures, text.expand, substitution.target), UNSENDABLE)
  if path:sub(1, 1) ~= "/" then path = "/" .. path end
  local climbs = paths.climbs(hawser.unescape(path)) and not is_written_to_climb(substitution.target)
  if climbs then hawser.send_page(txn, 400) end
  set_part(txn, "path", path)
end

-- A script cannot take the question mark away, so a rule of shared/haproxy/features/rewrite/render.ts does.
function urls.set_query(txn, query)
  hawser.state(txn).query = query
  if query == "" and (hawser.state(txn).page_url or not txn.f:query()) then return end
  set_part(txn, "query", hawser.escape(query, UNSENDABLE))
  txn:set_var("txn.query_is_emptied", query == "")
end

-- Undoes every rewrite.
function urls.restore(txn)
  local path, query = text.read(txn, "requestUri"):match("^([^?]*)%??(.*)")
  -- The guards have judged the normalised path.
  if paths.climbs(hawser.unescape(path)) then return end
  set_part(txn, "path", path)
  urls.set_query(txn, query)
end

return urls
