SUITES += \
	tests/session/test_escape_filter \
	tests/session/test_io_failures \
	tests/session/test_other_luas \
	tests/session/test_pipelines \
	tests/session/test_saved_profiles \
	tests/session/test_screen_failures \
	tests/session/test_screen_states \
	tests/session/test_screen_times \
	tests/session/test_session \
	tests/session/test_signals \
	tests/session/test_terminal

# A suite that starts a session looks for the collector beside itself.
check_DATA = tests/session/luatop-collector.so
tests/session/luatop-collector.so: luatop-collector.so
	$(AM_V_GEN)$(MKDIR_P) tests/session && cp luatop-collector.so $@
mostlyclean-local:
	rm -f tests/session/luatop-collector.so
