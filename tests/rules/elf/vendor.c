int old_answer(void) { return 42; }
