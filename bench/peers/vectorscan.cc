// Vectorscan behind a Node-API call. It counts matches; it has no horizon.
#include <hs/hs.h>
#include <node_api.h>

#include <string>
#include <vector>

namespace {

hs_database_t* database = nullptr;
hs_database_t* block_database = nullptr;
hs_scratch_t* scratch = nullptr;
hs_stream_t* stream = nullptr;

int Count(unsigned, unsigned long long, unsigned long long, unsigned, void* count) {
  ++*static_cast<uint32_t*>(count);
  return 0;
}

napi_value Compile(napi_env env, napi_callback_info info) {
  napi_value args[64];
  size_t count = 64;
  napi_get_cb_info(env, info, &count, args, nullptr, nullptr);
  std::vector<std::string> patterns(count, std::string(1024, '\0'));
  std::vector<const char*> expressions;
  for (size_t i = 0; i < count; ++i) {
    napi_get_value_string_utf8(env, args[i], patterns[i].data(), patterns[i].size(), nullptr);
    expressions.push_back(patterns[i].c_str());
  }
  hs_compile_error_t* error = nullptr;
  if (hs_compile_multi(expressions.data(), nullptr, nullptr, count, HS_MODE_STREAM, nullptr,
                       &database, &error) != HS_SUCCESS ||
      hs_compile_multi(expressions.data(), nullptr, nullptr, count, HS_MODE_BLOCK, nullptr,
                       &block_database, &error) != HS_SUCCESS) {
    napi_throw_error(env, nullptr, error->message);
    return nullptr;
  }
  hs_alloc_scratch(database, &scratch);
  hs_alloc_scratch(block_database, &scratch);
  hs_open_stream(database, 0, &stream);
  return nullptr;
}

napi_value Push(napi_env env, napi_callback_info info) {
  napi_value text = nullptr;
  size_t count = 1;
  napi_get_cb_info(env, info, &count, &text, nullptr, nullptr);
  char buffer[4096];
  size_t length = 0;
  napi_get_value_string_utf8(env, text, buffer, sizeof buffer, &length);
  uint32_t matches = 0;
  hs_scan_stream(stream, buffer, length, 0, scratch, Count, &matches);
  napi_value result = nullptr;
  napi_create_uint32(env, matches, &result);
  return result;
}

napi_value Scan(napi_env env, napi_callback_info info) {
  napi_value buffer = nullptr;
  size_t count = 1;
  napi_get_cb_info(env, info, &count, &buffer, nullptr, nullptr);
  void* bytes = nullptr;
  size_t length = 0;
  napi_get_buffer_info(env, buffer, &bytes, &length);
  uint32_t matches = 0;
  hs_scan(block_database, static_cast<char*>(bytes), length, 0, scratch, Count, &matches);
  napi_value result = nullptr;
  napi_create_uint32(env, matches, &result);
  return result;
}

}  // namespace

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {{"compile", nullptr, Compile},
                                                {"push", nullptr, Push},
                                                {"scan", nullptr, Scan}};
  napi_define_properties(env, exports, 3, functions);
  return exports;
}
