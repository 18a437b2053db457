{{/* Whether this user may call merge(), and which analyzer would see it. */ -}}
SELECT toUInt8(getSetting('allow_experimental_analyzer')) FROM merge('system', '^one$')
