SUITES += \
	tests/profile/test_narrow \
	tests/profile/test_source_names
tests_profile_test_source_names_LDADD = $(LDADD) $(LUA_LIBS)
