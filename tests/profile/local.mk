SUITES += \
	tests/profile/test_heap \
	tests/profile/test_jit \
	tests/profile/test_narrow \
	tests/profile/test_source_names
JIT_RUN = tests/profile/jit_run.c tests/profile/jit_run.h
tests_profile_test_jit_SOURCES = tests/profile/test_jit.c $(JIT_RUN)
tests_profile_test_source_names_LDADD = $(LDADD) $(LUA_LIBS)
