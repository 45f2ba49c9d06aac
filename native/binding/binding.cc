#include <napi.h>

namespace commit_horizon {

void InitCompile(Napi::Env env, Napi::Object exports);
void InitScan(Napi::Env env, Napi::Object exports);
void InitFrames(Napi::Env env, Napi::Object exports);
void InitRun(Napi::Env env, Napi::Object exports);
void InitJson(Napi::Env env, Napi::Object exports);
void InitVault(Napi::Env env, Napi::Object exports);

}  // namespace commit_horizon

static Napi::Object Init(Napi::Env env, Napi::Object exports) {
  commit_horizon::InitCompile(env, exports);
  commit_horizon::InitScan(env, exports);
  commit_horizon::InitFrames(env, exports);
  commit_horizon::InitRun(env, exports);
  commit_horizon::InitJson(env, exports);
  commit_horizon::InitVault(env, exports);
  return exports;
}

NODE_API_MODULE(commit_horizon, Init)
