// The words of ModSecurity's language that tenants may use. None reaches a file, a program or the network.

/** Lower-case spelling to the usual one. */
function vocabulary(words: string): ReadonlyMap<string, string> {
  return new Map(words.split(/\s+/).map((word) => [word.toLowerCase(), word]));
}

export const COLLECTIONS =
  vocabulary(`ARGS ARGS_GET ARGS_POST ARGS_NAMES ARGS_GET_NAMES ARGS_POST_NAMES FILES FILES_NAMES
  FILES_SIZES MATCHED_VARS MATCHED_VARS_NAMES MULTIPART_FILENAME MULTIPART_NAME MULTIPART_PART_HEADERS REQUEST_COOKIES
  REQUEST_COOKIES_NAMES REQUEST_HEADERS REQUEST_HEADERS_NAMES RESPONSE_HEADERS RESPONSE_HEADERS_NAMES RULE TX XML`);

export const SINGLE_VALUES = vocabulary(`ARGS_COMBINED_SIZE AUTH_TYPE DURATION FILES_COMBINED_SIZE FULL_REQUEST
  FULL_REQUEST_LENGTH HIGHEST_SEVERITY INBOUND_DATA_ERROR MATCHED_VAR MATCHED_VAR_NAME MULTIPART_BOUNDARY_QUOTED
  MULTIPART_BOUNDARY_WHITESPACE MULTIPART_CRLF_LF_LINES MULTIPART_DATA_AFTER MULTIPART_DATA_BEFORE
  MULTIPART_FILE_LIMIT_EXCEEDED MULTIPART_HEADER_FOLDING MULTIPART_INVALID_HEADER_FOLDING MULTIPART_INVALID_PART
  MULTIPART_INVALID_QUOTING MULTIPART_LF_LINE MULTIPART_MISSING_SEMICOLON MULTIPART_STRICT_ERROR
  MULTIPART_UNMATCHED_BOUNDARY PATH_INFO QUERY_STRING REMOTE_ADDR REMOTE_HOST REMOTE_PORT REMOTE_USER REQBODY_ERROR
  REQBODY_ERROR_MSG REQBODY_PROCESSOR REQBODY_PROCESSOR_ERROR REQBODY_PROCESSOR_ERROR_MSG REQUEST_BASENAME REQUEST_BODY
  REQUEST_BODY_LENGTH REQUEST_FILENAME REQUEST_LINE REQUEST_METHOD REQUEST_PROTOCOL REQUEST_URI REQUEST_URI_RAW
  RESPONSE_BODY RESPONSE_CONTENT_LENGTH RESPONSE_CONTENT_TYPE RESPONSE_PROTOCOL RESPONSE_STATUS SERVER_ADDR SERVER_NAME
  SERVER_PORT TIME TIME_DAY TIME_EPOCH TIME_HOUR TIME_MIN TIME_MON TIME_SEC TIME_WDAY TIME_YEAR UNIQUE_ID
  URLENCODED_ERROR`);

export const OPERATORS =
  vocabulary(`beginsWith contains containsWord endsWith eq ge gt ipMatch le lt pm rx rxGlobal streq
  strmatch validateByteRange verifyCC verifyCPF verifySSN within`);

export const OPERATORS_WITHOUT_ARGUMENT = vocabulary(
  "detectSQLi detectXSS unconditionalMatch validateUrlEncoding validateUtf8Encoding",
);

export const TRANSFORMATIONS =
  vocabulary(`base64Decode base64DecodeExt base64Encode cmdLine compressWhitespace cssDecode
  escapeSeqDecode hexDecode hexEncode htmlEntityDecode jsDecode length lowercase md5 none normalisePath normalizePath
  normalisePathWin normalizePathWin parityEven7bit parityOdd7bit parityZero7bit removeComments removeCommentsChar
  removeNulls removeWhitespace replaceComments replaceNulls sha1 sqlHexDecode trim trimLeft trimRight uppercase
  urlDecode urlDecodeUni urlEncode utf8toUnicode`);

export const BARE_ACTIONS = vocabulary(
  "allow auditlog block capture chain deny drop log multiMatch noauditlog nolog pass",
);

/** Actions to the values that they take. */
export const VALUED_ACTIONS: ReadonlyMap<string, RegExp> = new Map(
  Object.entries({
    id: /^[1-9]\d{0,8}$/,
    phase: /^([1-5]|request|response|logging)$/i,
    status: /^[2-5]\d\d$/,
    severity: /^([0-7]|EMERGENCY|ALERT|CRITICAL|ERROR|WARNING|NOTICE|INFO|DEBUG)$/i,
    allow: /^(phase|request)$/i,
    skip: /^\d{1,4}$/,
    skipafter: /^[\w.-]+$/,
    ctl: /^(ruleEngine=(On|Off|DetectionOnly)|requestBodyAccess=(On|Off)|requestBodyProcessor=(JSON|XML|URLENCODED)|ruleRemoveBy(Id|Tag)=[\w/.*:[\]$-]+|ruleRemoveTargetBy(Id=\d{1,9}(-\d{1,9})?|Tag=[\w/.*:[\]$-]+);[\w/.*:[\]$-]+)$/i,
  }),
);

/** Actions that only describe a rule or shape an audit log that hawser does not write. They are left out. */
export const IDLE_ACTION = /^(ver|rev|maturity|accuracy|sanitise\w+|ctl:(audit\w+|forceRequestBodyVariable))\b/i;

/** Directives that hawser decides for itself. They are left out. */
export const IDLE_DIRECTIVE =
  /^Sec(Audit(Engine|LogParts|LogFormat|LogType|LogRelevantStatus|Log(Dir|File)Mode)|DebugLogLevel|StatusEngine|ResponseBody\w+|RequestBody(NoFiles|InMemory|JsonDepth)?Limit|PcreMatchLimit\w*|ArgumentSeparator|CookieFormat|CollectionTimeout|ComponentSignature|ServerSignature|WebAppId|UploadFileLimit)$/i;
