{
  "target_defaults": {
    "include_dirs": ["vendor/re2", "vendor/abseil-cpp"],
    "defines": ["NDEBUG", "NOMINMAX"],
    # Hidden symbols let the addon load beside other copies of RE2 and Abseil.
    "cflags": ["-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"],
    "cflags_cc": ["-std=c++20", "-fvisibility-inlines-hidden"],
    "cflags_cc!": ["-std=gnu++17"],
    "xcode_settings": {
      "CLANG_CXX_LANGUAGE_STANDARD": "c++20",
      "GCC_SYMBOLS_PRIVATE_EXTERN": "YES",
      "GCC_INLINES_ARE_PRIVATE_EXTERN": "YES",
      "DEAD_CODE_STRIPPING": "YES",
      "MACOSX_DEPLOYMENT_TARGET": "11.0"
    },
    "msvs_settings": {
      "VCCLCompilerTool": {
        "AdditionalOptions": ["/std:c++20", "/utf-8", "/bigobj"],
        "AdditionalOptions!": ["-std:c++17"]
      }
    }
  },
  "targets": [
    {
      "target_name": "re2",
      "type": "static_library",
      "sources": ["<!@(node scripts/vendor.cjs library)"],
      # RE2 only parses and compiles here. That shows in start-up, but -O3 adds little to -O2.
      "cflags": ["-O2", "-w"],
      "cflags!": ["-O3"]
    },
    {
      "target_name": "commit_horizon",
      "dependencies": ["re2"],
      "sources": ["<!@(node scripts/vendor.cjs core binding)"],
      "include_dirs": ["native", "<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": ["NAPI_VERSION=8", "NAPI_DISABLE_CPP_EXCEPTIONS", "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS"],
      "conditions": [
        ["OS=='linux'", {"cflags": ["-fno-plt"], "ldflags": ["-Wl,--gc-sections", "-Wl,--exclude-libs,ALL"]}]
      ]
    }
  ]
}
