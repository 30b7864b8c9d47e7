from gpu_sandbox.cli.main import main

raise SystemExit(main())
