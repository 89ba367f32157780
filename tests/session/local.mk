SUITES += \
	tests/session/test_escape_filter \
	tests/session/test_holders_output \
	tests/session/test_io_failures \
	tests/session/test_luajit_launch \
	tests/session/test_mixed_runs \
	tests/session/test_other_luas \
	tests/session/test_pipelines \
	tests/session/test_saved_profiles \
	tests/session/test_screen_failures \
	tests/session/test_screen_heap \
	tests/session/test_screen_states \
	tests/session/test_screen_times \
	tests/session/test_session \
	tests/session/test_signals \
	tests/session/test_terminal

# A suite that starts a session looks for luatop's libraries beside itself.
check_DATA = tests/session/luatop-collector.so tests/session/luatop-preload.so
$(check_DATA): luatop-collector.so luatop-preload.so
	$(AM_V_GEN)$(MKDIR_P) tests/session && cp $(@F) $@
mostlyclean-local:
	rm -f $(check_DATA)
