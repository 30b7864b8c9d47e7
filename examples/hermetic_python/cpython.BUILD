package(default_visibility = ["//visibility:public"])

exports_files(["bin/python3.10"])

filegroup(
    name = "standard_library",
    srcs = glob(
        [
            "lib/*.so*",
            "lib/python3.10/**",
        ],
        exclude = [
            "**/__pycache__/**",
            "lib/python3.10/site-packages/**",
        ],
    ),
)

filegroup(
    name = "packages",
    srcs = glob(["packages/**"]),
)
