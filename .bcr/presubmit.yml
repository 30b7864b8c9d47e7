bcr_test_module:
  module_path: examples/by_hand
  matrix:
    platform: [ubuntu2204]
    bazel: [7.x, 8.x, 9.x]
  tasks:
    run_tests:
      name: Assemble a sandbox by hand
      platform: ${{ platform }}
      bazel: ${{ bazel }}
      test_flags: [--config=bcr]
      test_targets: [//...]
