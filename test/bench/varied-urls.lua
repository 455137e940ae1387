-- For wrk: no two requests have the same path, so HAProxy's cache of pattern matches cannot help.
local count = os.time() % 1000 * 1000000

function request()
  count = count + 1
  return wrk.format(nil, "/api/items/" .. count .. "/details?page=" .. count % 7)
end
