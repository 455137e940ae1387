-- `lua.join_header NAME VARIABLE`: a header's lines as one list, which no sample fetch gives.
core.register_action("join_header", { "http-req" }, function(txn, name, variable)
  local lines = txn.http:req_get_headers()[name]
  txn:set_var(variable, table.concat(lines, name == "cookie" and "; " or ", ", 0, #lines))
end, 2)
