// Reads a string and does nothing else: the floor that a push is compared with.
#include <node_api.h>

static napi_value EmptyCall(napi_env env, napi_callback_info info) {
  napi_value text = nullptr;
  size_t count = 1;
  napi_get_cb_info(env, info, &count, &text, nullptr, nullptr);
  char buffer[256];
  size_t length = 0;
  napi_get_value_string_utf8(env, text, buffer, sizeof buffer, &length);
  napi_value result = nullptr;
  napi_create_uint32(env, static_cast<uint32_t>(length), &result);
  return result;
}

NAPI_MODULE_INIT() {
  napi_value function = nullptr;
  napi_create_function(env, "emptyCall", NAPI_AUTO_LENGTH, EmptyCall, nullptr, &function);
  return function;
}
