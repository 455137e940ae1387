-- The answers that blocks give, and each `ErrorPage` of shared/routing/program.ts.
local blocks = require("blocks")
local hawser = require("hawser")
local subrequest = require("subrequest")
local urls = require("urls")

local pages = {}

local REDIRECTS = { 301, 302, 303, 307, 308 }
-- These would get a part of the page, or none of it.
local CONDITIONS = { "range", "if-range", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since" }

-- Does not return.
function pages.respond(txn, run, answer, headers)
  if answer.status == 444 then txn:done() end
  if answer.location then urls.redirect(txn, answer.status, answer.location, run.program.style) end
  if answer.status >= 400 and not answer.body then hawser.send_page(txn, answer.status, headers) end
  local has_body = answer.body and answer.body ~= "" and answer.status ~= 204 and answer.status ~= 304
  headers = headers or {}
  if has_body and not headers["content-type"] then
    headers["content-type"] = blocks.innermost(run, "contentType") or "text/html"
  end
  hawser.respond(txn, answer.status, headers, has_body and answer.body or nil)
end

local function page_for(run, status)
  for _, entry in ipairs(run and blocks.innermost(run, "errorPages") or {}) do
    if hawser.contains(entry.statuses, status) then return entry end
  end
end

-- A block's own status can lead to a named place that passes the request on, under the guards that are still to come.
function pages.hands_over(run, program)
  local answer = run.answer
  local entry = not (answer.is_final or answer.body or answer.location or run.has_page) and page_for(run, answer.status)
  local place = entry and entry.page.name and blocks.named_place(program, entry.page.name)
  if not (place and place.passesOn) then return false end
  run.page_status = entry.status ~= "of-page" and (entry.status or answer.status) or nil
  run.answer, run.next_place, run.has_page = nil, entry.page.name, true
  return true
end

-- Asks the host as the client would, so the page meets the guards of its own route.
local function fetch(txn, destination, path)
  local headers = subrequest.client_headers(txn, destination)
  if headers["x-hawser-hops"] then return nil end
  for _, name in ipairs(CONDITIONS) do headers[name] = nil end
  local request = { method = "GET", path = path, headers = headers, wants_body = true }
  local answer, cause = subrequest.ask(subrequest.prepare(txn, destination, request))
  if cause then subrequest.count("error_page", cause, txn:get_var("txn.resource_id")) end
  return answer and answer.status < 400 and answer
end

local function answer_of(txn, run, name, path)
  local program, state = run.program, hawser.state(txn)
  local place = name and blocks.named_place(program, name)
    or path and blocks.best_place(txn, program.host, hawser.unescape(path:match("^[^?]*")))
  if place then
    run.blocks, run.answer, run.is_internal = table.move(run.host_blocks, 1, #run.host_blocks, 1, {}), nil, true
    -- The request may have been sent, so a rewrite only says where the page is.
    state.page_url = {}
    if path then state.path = hawser.unescape(path:match("^[^?]*")) end
    blocks.run_steps(txn, run, place)
    if run.answer then return run.answer end
    local url = state.page_url
    -- A place that passes requests on may mean another Service than the one that has this path.
    if url.path and not place.passesOn then path = url.path .. (url.query and "?" .. url.query or "") end
  end
  return path and program.ownHost and fetch(txn, program.ownHost, path)
end

-- Answers with the blocks' page for the status. Returns only if they have none. `kept` are headers for the answer.
function pages.serve(txn, status, kept)
  local run = hawser.state(txn).run
  local entry = page_for(run, status)
  if not entry then return end
  local page = entry.page
  local location = page.url and urls.location(txn, page.url)
  -- A variable may hold a path.
  if location and not location:find("^/") then
    local code = hawser.contains(REDIRECTS, entry.status) and entry.status or 302
    pages.respond(txn, run, { status = code, location = location })
  end
  local path = page.path or page.url
  local answer = answer_of(txn, run, page.name, path and subrequest.path(txn, path))
  -- The error itself may be what the page was to hide.
  if not answer then hawser.send_page(txn, status, kept) end
  local headers, is_page = answer.headers or {}, answer.status < 300 or (answer.body and not answer.headers)
  if is_page and entry.status ~= "of-page" then answer.status = entry.status or status end
  for name, values in pairs(kept or {}) do headers[name] = values end
  pages.respond(txn, run, answer, headers)
end

return pages
