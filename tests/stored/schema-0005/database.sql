BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0005');
CREATE TABLE attempts (
	"key" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	run_key INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	device_id TEXT, 
	status TEXT NOT NULL, 
	error TEXT, 
	traceback TEXT, 
	exit_code INTEGER, 
	started_at DOUBLE NOT NULL, 
	ended_at DOUBLE, 
	received INTEGER NOT NULL, 
	environment JSON NOT NULL, 
	applied_overrides JSON NOT NULL, 
	calls JSON NOT NULL, 
	evidence JSON NOT NULL, 
	timeline JSON NOT NULL, 
	notices JSON NOT NULL, 
	unavailable JSON NOT NULL, 
	other_processes JSON NOT NULL, 
	pending_output TEXT NOT NULL, clock_offset_seconds DOUBLE, thinned_at DOUBLE, claimed_by TEXT, 
	CONSTRAINT fk_attempts_run_key FOREIGN KEY(run_key) REFERENCES runs ("key") ON DELETE CASCADE, 
	CONSTRAINT uq_attempts_run_key_number UNIQUE (run_key, number)
);
INSERT INTO "attempts" VALUES(1,1,1,'a-cpu','failed','Stopped.',NULL,NULL,1.79875037785556769372e+09,1.7987503778686957359e+09,2,'{}','{}','{}','{"imported_at": null, "own_seconds": null, "calibration": null, "step_cost": null, "step_parts": null, "step_costs": null, "loader": null, "functions": null, "call_sites": null, "epoch_so_far": null, "hangs": null, "lines": null, "profile": null, "checkup": null, "log": null, "watch": null, "latency": null, "cells": null, "compile_places": null, "files_read": null, "patch": null, "start": null, "preparation": null, "preload_seconds": null, "revisions": null}','{"first_use_at": null, "fit_seconds": 0, "open_fit": null, "open_since": 0, "last_fit": 0, "latest_at": 1798750377.8686953}','[]','{}','[]','',NULL,NULL,'admin');
INSERT INTO "attempts" VALUES(2,1,2,'a-cpu','succeeded',NULL,NULL,0,1.79875037793988609311e+09,1.7982702470472950936e+09,86,'{"python": "3.11.2", "platform": "Linux-7.3.0-fc-v793-x86_64", "versions": {"tensorflow": "2.22.0", "keras": "3.16.0", "numpy": "2.4.6"}, "variables": {}, "fitscope": "0.1.0", "host": "lab-1", "hardware": {"cpu": {"id": "lab-1-cpu", "name": "AMD EPYC", "memory_bytes": 25273536512, "logical_cores": 2, "physical_cores": 2, "usable_cores": 2, "schedulable_cores": 2, "top_mhz": null}}, "cards": 0, "command": "train.py", "backend": "tensorflow", "threads": {"intra_op": null, "inter_op": null}, "gpus": []}','{}','{"predict": {"count": 1, "seconds": 0.10169094800005496, "seconds_in_fit": 0.0, "first_seconds": 0.10169094800005496, "samples": 640, "place": {"file": "train.py", "line": 16, "function": "<module>"}}}','{"imported_at": 1798270244.0354009, "own_seconds": 0.003355873999907999, "calibration": null, "step_cost": {"fit": 1, "batch_size": 10, "flops": 320.0, "operations": 34, "weight_bytes": 320.0, "reason": null}, "step_parts": null, "step_costs": [{"fit": 1, "batch_size": 10, "flops": 320.0, "operations": 34, "weight_bytes": 320.0, "reason": null}], "loader": {"fit": 1, "class_name": "ndarray", "workers": null, "uses_processes": false, "hotspots": [], "stages": [], "validation_stages": [], "busy_share": null}, "functions": null, "call_sites": null, "epoch_so_far": null, "hangs": null, "lines": {"seconds": 4.0, "accounted_seconds": 4.0, "phases": {"imports": 0, "preparation": 4.0, "warmup": 0, "steady": 0, "between": 0, "after": 0}, "lines": [{"file": "data/cut.py", "line": 2, "function": "cut", "seconds": 3.0, "waiting_seconds": null, "phases": {"imports": 0, "preparation": 3.0, "warmup": 0, "steady": 0, "between": 0, "after": 0}, "in_background": false, "library": "numpy.stack", "text": null}, {"file": "train.py", "line": 3, "function": "<module>", "seconds": 1.0, "waiting_seconds": null, "phases": {"imports": 0, "preparation": 1.0, "warmup": 0, "steady": 0, "between": 0, "after": 0}, "in_background": false, "library": null, "text": null}], "unseen": []}, "profile": null, "checkup": null, "log": null, "watch": null, "latency": null, "cells": null, "compile_places": null, "files_read": null, "patch": null, "start": null, "preparation": null, "preload_seconds": null, "revisions": null}','{"first_use_at": 1798270244.1885135, "fit_seconds": 1.3101212978363037, "open_fit": null, "open_since": 1798270244.1885135, "last_fit": 1, "latest_at": 1798270247.047295}','[]','{}','[]','',NULL,NULL,'admin');
INSERT INTO "attempts" VALUES(3,3,1,NULL,'succeeded',NULL,NULL,NULL,1.79875037800129890437e+09,1.79875037800130105022e+09,3,'{}','{}','{}','{"imported_at": null, "own_seconds": null, "calibration": null, "step_cost": null, "step_parts": null, "step_costs": null, "loader": null, "functions": null, "call_sites": null, "epoch_so_far": null, "hangs": null, "lines": null, "profile": null, "checkup": null, "log": null, "watch": null, "latency": null, "cells": null, "compile_places": null, "files_read": null, "patch": null, "start": null, "preparation": null, "preload_seconds": null, "revisions": null}','{"first_use_at": null, "fit_seconds": 0, "open_fit": null, "open_since": 0, "last_fit": 0, "latest_at": 1798750378.0013003}','[]','{}','[]','',NULL,NULL,NULL);
INSERT INTO "attempts" VALUES(4,4,1,NULL,'succeeded',NULL,NULL,NULL,1.79875037802708935734e+09,1.79875037802708935734e+09,10,'{"versions": {}}','{}','{}','{"imported_at": null, "own_seconds": null, "calibration": null, "step_cost": null, "step_parts": null, "step_costs": null, "loader": null, "functions": null, "call_sites": null, "epoch_so_far": null, "hangs": null, "lines": null, "profile": null, "checkup": null, "log": {"lines": 4, "gpu_used": null, "device_line": null, "trainings": [{"stage": 1, "worker": null, "fits": 1, "planned_epochs": 2, "first_epoch": 1, "last_epoch": 2, "timed_epochs": 2, "epoch_seconds": 1.0, "rounding_seconds": 0.025, "count": 50, "unit": "steps", "batch_size": null, "step_seconds": 0.02, "has_validation": false, "validation_seconds": null, "first_step_seconds": null, "cut_epochs": [], "stopped_early": false, "unfinished": null, "lines": [{"number": 2, "text": "50/50 - 3s - 60ms/step - loss: 0.9"}, {"number": 4, "text": "50/50 - 1s - 20ms/step - loss: 0.5"}], "batch_line": null}], "other_bars": {"with_metrics": 0, "without_metrics": 0, "single_steps": 0, "single_step_seconds": 0, "lines": []}, "signs": {}, "shuffle_seconds": [], "cards": [], "driver_version": null, "error_line": null}, "watch": null, "latency": null, "cells": null, "compile_places": null, "files_read": null, "patch": null, "start": null, "preparation": null, "preload_seconds": null, "revisions": null}','{"first_use_at": 1798750378.0270894, "fit_seconds": 0, "open_fit": null, "open_since": 1798750378.0270894, "last_fit": 1, "latest_at": 1798750378.0270894}','["An imported run has the times that Keras printed, on a machine that was not watched. Its log counts no samples, so compare it only with runs on the same data."]','{}','[]','',NULL,NULL,NULL);
CREATE TABLE configs (
	attempt_key INTEGER NOT NULL, 
	file TEXT NOT NULL, 
	text TEXT NOT NULL, 
	CONSTRAINT pk_configs PRIMARY KEY (attempt_key, file), 
	CONSTRAINT fk_configs_attempt_key FOREIGN KEY(attempt_key) REFERENCES attempts ("key") ON DELETE CASCADE
);
INSERT INTO "configs" VALUES(2,'base.yaml','lr: 0.1
');
CREATE TABLE devices (
	id TEXT NOT NULL, 
	host_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	memory_bytes INTEGER, 
	details JSON NOT NULL, 
	problem TEXT, 
	seen_at DOUBLE NOT NULL, 
	sampled_at DOUBLE NOT NULL, 
	latest JSON NOT NULL, 
	unavailable JSON NOT NULL, 
	other_processes JSON NOT NULL, online_since DOUBLE, reported_by TEXT, 
	CONSTRAINT pk_devices PRIMARY KEY (id), 
	CONSTRAINT fk_devices_host_id FOREIGN KEY(host_id) REFERENCES hosts (id)
);
INSERT INTO "devices" VALUES('a-cpu','a','cpu','Test CPU',NULL,'{}',NULL,1.79875037770263504987e+09,0.0,'{}','{}','[]',1.79875037770263504987e+09,'admin');
CREATE TABLE epochs (
	attempt_key INTEGER NOT NULL, 
	event INTEGER NOT NULL, 
	fit INTEGER NOT NULL, 
	epoch INTEGER NOT NULL, 
	stage INTEGER NOT NULL, 
	warmup BOOLEAN NOT NULL, 
	partial BOOLEAN NOT NULL, 
	started_at DOUBLE, 
	seconds DOUBLE NOT NULL, 
	steps INTEGER, 
	samples INTEGER, 
	batch_size INTEGER, 
	step_median_seconds DOUBLE, 
	details JSON NOT NULL, 
	CONSTRAINT pk_epochs PRIMARY KEY (attempt_key, event), 
	CONSTRAINT fk_epochs_attempt_key FOREIGN KEY(attempt_key) REFERENCES attempts ("key") ON DELETE CASCADE
);
INSERT INTO "epochs" VALUES(1,1,1,1,1,1,0,1.79875037786869025231e+09,1.5,NULL,1000,NULL,NULL,'{}');
INSERT INTO "epochs" VALUES(2,54,1,1,1,1,0,1.79827024418997812264e+09,3.95335230000000592553e-01,64,640,10,5.5308437014783362693e-04,'{"step_p95_seconds": 0.0008384127810002804, "step_max_seconds": 0.001295451000146386, "metrics": {"loss": 0.33699116110801697}, "breakdown": {"compile_seconds": 0.0854543296297891, "input_seconds": 0.06925206699963837, "step_seconds": 0.038144378370469634, "validation_seconds": 0.0, "callback_seconds": 0.20074399500003892, "other_seconds": 0.0017404600000645587}, "callbacks": {"Clock": 0.20036561300025824, "History": 7.727500030796364e-05, "ProgbarLogger": 0.00030110699947272224}, "traces": 1, "compilations": 1, "first_fetch_seconds": 0.03552813700002844, "memory_bytes": 842932224}');
INSERT INTO "epochs" VALUES(2,62,1,2,1,0,0,1.79827024458979725833e+09,4.03862660000072537513e-01,64,640,10,5.45395139172950241951e-04,'{"step_p95_seconds": 0.0013188435827960524, "step_max_seconds": 0.002232501999969827, "metrics": {"loss": 0.1594163179397583}, "breakdown": {"compile_seconds": 0.0, "input_seconds": 0.060393030999307484, "step_seconds": 0.041506492000848993, "validation_seconds": 0.0, "callback_seconds": 0.3008875919995262, "other_seconds": 0.0010755450003898659}, "callbacks": {"Clock": 0.30050263700059077, "History": 0.00010156799999094801, "ProgbarLogger": 0.0002833869989444793}, "traces": 0, "compilations": 0, "first_fetch_seconds": 0.01873574799992639, "memory_bytes": 843210752}');
INSERT INTO "epochs" VALUES(2,70,1,3,1,0,0,1.79827024499472308159e+09,0.501243433999889,64,640,10,5.19314959749773356716e-04,'{"step_p95_seconds": 0.0013576500203959548, "step_max_seconds": 0.0017094450000740835, "metrics": {"loss": 0.14570008218288422}, "breakdown": {"compile_seconds": 0.0, "input_seconds": 0.0552808090005783, "step_seconds": 0.04406383700040806, "validation_seconds": 0.0, "callback_seconds": 0.4007842549991665, "other_seconds": 0.0011145329997361841}, "callbacks": {"Clock": 0.400394254999469, "History": 9.480900041580753e-05, "ProgbarLogger": 0.00029519099928165815}, "traces": 0, "compilations": 0, "first_fetch_seconds": 0.017398175000039373, "memory_bytes": 843247616}');
INSERT INTO "epochs" VALUES(4,4,1,1,1,1,0,NULL,3.0,50,NULL,NULL,0.06,'{"metrics": {"loss": 0.9}}');
INSERT INTO "epochs" VALUES(4,5,1,2,1,0,0,NULL,1.0,50,NULL,NULL,0.02,'{"metrics": {"loss": 0.5}}');
CREATE TABLE files (
	attempt_key INTEGER NOT NULL, 
	path TEXT NOT NULL, 
	size_bytes INTEGER NOT NULL, 
	CONSTRAINT pk_files PRIMARY KEY (attempt_key, path), 
	CONSTRAINT fk_files_attempt_key FOREIGN KEY(attempt_key) REFERENCES attempts ("key") ON DELETE CASCADE
);
INSERT INTO "files" VALUES(2,'m.keras',7);
CREATE TABLE fits (
	attempt_key INTEGER NOT NULL, 
	fit INTEGER NOT NULL, 
	description JSON NOT NULL, 
	CONSTRAINT pk_fits PRIMARY KEY (attempt_key, fit), 
	CONSTRAINT fk_fits_attempt_key FOREIGN KEY(attempt_key) REFERENCES attempts ("key") ON DELETE CASCADE
);
INSERT INTO "fits" VALUES(2,1,'{"fit": 1, "model": {"name": "sequential", "class_name": "Sequential", "parameters": 9, "trainable_parameters": 9, "trainable_variables": 2, "layers": [{"name": "dense", "class_name": "Dense", "output_shape": "(None, 1)", "parameters": 9, "settings": {"dtype_policy": "float32", "activation": "linear", "units": 1, "use_bias": true}, "masked": null, "mask_rows": null}], "layers_omitted": 0, "frozen_front": null}, "model_number": null, "padding": null, "settings": {"batch_size": 10, "epochs": 3, "script_epochs": 3, "initial_epoch": 0, "steps_per_epoch": 64, "steps_per_execution": 1, "jit_compile": false, "run_eagerly": false, "dtype_policy": "float32", "optimizer": "SGD", "learning_rate": 0.01, "input_kind": "arrays", "input_dtypes": ["float32"], "batch_bytes": null, "data_steps": 64, "data_samples": 640, "validation": false, "validation_steps": null, "validation_data_steps": null, "validation_data_samples": null, "validation_freq": null, "callbacks": ["Clock", "History", "ProgbarLogger"], "monitor": null, "steps_in_a_window": null}, "place": {"file": "train.py", "line": 14, "function": "<module>"}, "weights_device": "CPU:0"}');
INSERT INTO "fits" VALUES(4,1,'{"fit": 1, "model": null, "model_number": null, "padding": null, "settings": {"batch_size": null, "epochs": 2, "script_epochs": 2, "initial_epoch": 0, "steps_per_epoch": 50, "steps_per_execution": null, "jit_compile": null, "run_eagerly": null, "dtype_policy": null, "optimizer": null, "learning_rate": null, "input_kind": null, "input_dtypes": [], "batch_bytes": null, "data_steps": null, "data_samples": null, "validation": false, "validation_steps": null, "validation_data_steps": null, "validation_data_samples": null, "validation_freq": null, "callbacks": [], "monitor": null, "steps_in_a_window": null}, "place": null, "weights_device": null}');
CREATE TABLE hosts (
	id TEXT NOT NULL, 
	gpu_note TEXT, 
	checkup JSON, 
	checkup_state TEXT, 
	checkup_requested_at DOUBLE, drained_at DOUBLE, clock_offset_seconds DOUBLE, 
	CONSTRAINT pk_hosts PRIMARY KEY (id)
);
INSERT INTO "hosts" VALUES('a',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE jobs (
	"key" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	source TEXT NOT NULL, 
	name TEXT NOT NULL, 
	workload TEXT NOT NULL, 
	search_text TEXT NOT NULL, 
	status TEXT NOT NULL, 
	request JSON NOT NULL, 
	result JSON, 
	created_at DOUBLE NOT NULL, owner TEXT, idempotency_key TEXT, tags JSON DEFAULT '[]' NOT NULL, note TEXT, answer JSON, 
	CONSTRAINT uq_jobs_id UNIQUE (id)
);
INSERT INTO "jobs" VALUES(1,'e53ec13560de','train','queue','Été','script-28ebae41306dc6e7','été a b why.','running','{"workload": "script-28ebae41306dc6e7", "name": "\u00c9t\u00e9", "tags": ["a", "b"], "note": "Why.", "origin": {"commit": "3f2a9c1"}, "repeats": 2}',NULL,1.79875037774011015895e+09,'admin',NULL,'["a", "b"]','Why.',NULL);
CREATE TABLE notifications (
	"key" INTEGER NOT NULL, 
	subject_id TEXT NOT NULL, 
	event TEXT NOT NULL, 
	destination TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	source TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	due_at DOUBLE, 
	sent_at DOUBLE, 
	tries INTEGER NOT NULL, 
	failed_at DOUBLE, 
	error TEXT, 
	CONSTRAINT pk_notifications PRIMARY KEY ("key"), 
	CONSTRAINT uq_notifications_subject_id_event_destination UNIQUE (subject_id, event, destination)
);
INSERT INTO "notifications" VALUES(1,'aaaaaaaaaaaa','succeeded','c6a30d2c32f04e6c','admin','command',1.79875037801198244102e+09,1.79875037801198244102e+09,NULL,0,NULL,NULL);
CREATE TABLE output (
	attempt_key INTEGER NOT NULL, 
	event INTEGER NOT NULL, 
	text TEXT NOT NULL, 
	CONSTRAINT pk_output PRIMARY KEY (attempt_key, event), 
	CONSTRAINT fk_output_attempt_key FOREIGN KEY(attempt_key) REFERENCES attempts ("key") ON DELETE CASCADE
);
INSERT INTO "output" VALUES(2,15,'WARNING: All log messages before absl::InitializeLog() is called are written to STDERR
I0000 00:00:1798270239.061797   12450 port.cc:153] oneDNN custom operations are on. You may see slightly different numerical results due to floating-point round-off errors from different computation orders. To turn them off, set the environment variable `TF_ENABLE_ONEDNN_OPTS=0`.
');
INSERT INTO "output" VALUES(2,17,'I0000 00:00:1798270239.125865   12450 cpu_feature_guard.cc:227] This TensorFlow binary is optimized to use available CPU instructions in performance-critical operations.
To enable the following instructions: AVX2 AVX512F AVX512_VNNI AVX512_BF16 FMA, in other operations, rebuild TensorFlow with the appropriate compiler flags.
');
INSERT INTO "output" VALUES(2,34,'WARNING: All log messages before absl::InitializeLog() is called are written to STDERR
I0000 00:00:1798270242.338728   12450 port.cc:153] oneDNN custom operations are on. You may see slightly different numerical results due to floating-point round-off errors from different computation orders. To turn them off, set the environment variable `TF_ENABLE_ONEDNN_OPTS=0`.
');
INSERT INTO "output" VALUES(2,44,'E0000 00:00:1798270244.040275   12450 cuda_platform.cc:57] failed call to cuInit: INTERNAL: CUDA error: Failed call to cuInit: UNKNOWN ERROR (303)
=== Source Location Trace: ===
external/xla/xla/stream_executor/cuda/cuda_status.cc:50

');
INSERT INTO "output" VALUES(2,51,'Epoch 1/3
');
INSERT INTO "output" VALUES(2,58,'clock 0.39516353607177734
64/64 - 0s - 3ms/step - loss: 0.3370
');
INSERT INTO "output" VALUES(2,60,'Epoch 2/3
');
INSERT INTO "output" VALUES(2,65,'clock 0.40351009368896484
64/64 - 0s - 2ms/step - loss: 0.1594
');
INSERT INTO "output" VALUES(2,69,'Epoch 3/3
');
INSERT INTO "output" VALUES(2,73,'clock 0.5010297298431396
64/64 - 0s - 2ms/step - loss: 0.1457
');
INSERT INTO "output" VALUES(4,9,'Epoch 1/2
50/50 - 3s - 60ms/step - loss: 0.9
Epoch 2/2
50/50 - 1s - 20ms/step - loss: 0.5
');
CREATE TABLE runs (
	"key" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	id TEXT NOT NULL, 
	job_id TEXT, 
	name TEXT NOT NULL, 
	source TEXT NOT NULL, 
	workload TEXT, 
	script TEXT, 
	search_text TEXT NOT NULL, 
	overrides JSON NOT NULL, 
	args JSON NOT NULL, 
	entry TEXT, 
	data TEXT, 
	repeat INTEGER NOT NULL, 
	trial BOOLEAN NOT NULL, 
	time_limit_seconds DOUBLE, 
	device TEXT, 
	device_kind TEXT, 
	device_name TEXT, 
	device_id TEXT, 
	status TEXT NOT NULL, 
	error TEXT, 
	error_kind TEXT, 
	attempt INTEGER NOT NULL, 
	cancel_requested BOOLEAN NOT NULL, 
	offered_to TEXT, 
	offered_at DOUBLE, 
	heard_at DOUBLE, 
	created_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	ended_at DOUBLE, 
	live JSON NOT NULL, 
	judgement JSON NOT NULL, 
	judged_by TEXT, owner TEXT, given_up_at DOUBLE, tags JSON DEFAULT '[]' NOT NULL, note TEXT, origin JSON DEFAULT '{}' NOT NULL, told JSON DEFAULT '{}' NOT NULL, batch_size INTEGER, epoch_seconds DOUBLE, samples_per_second DOUBLE, 
	CONSTRAINT fk_runs_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE, 
	CONSTRAINT uq_runs_id UNIQUE (id)
);
INSERT INTO "runs" VALUES(1,'b8b2628d8eaf','e53ec13560de','Été','queue','script-28ebae41306dc6e7','train.py','b8b2628d8eaf e53ec13560de été admin a b why. train.py script-28ebae41306dc6e7 cpu test cpu base.yaml lr=0.1','{"survey": true}','[]',NULL,NULL,1,1,NULL,'cpu','cpu','Test CPU','a-cpu','succeeded',NULL,NULL,2,0,NULL,NULL,1.79875037796977114675e+09,1.798750377741771698e+09,1.79875037793988609311e+09,1.7982702470472950936e+09,'{"timing": {"epoch_seconds": 0.4525530469999808, "samples_per_second": 1414.198853024245, "epoch_seconds_min": 0.40386266000007254, "epoch_seconds_max": 0.501243433999889, "step_seconds": 0.0005323550494613619, "warmup_seconds": 0.3953352300000006, "samples_per_epoch": 640.0, "steady_epochs": 2, "stage": 1, "stages": 1}, "batch_size": 10, "epochs_done": 3, "epochs_summarised": 3, "metrics": {"loss": 0.14570008218288422}, "metrics_stage": 1, "logged": {"test_accuracy": 0.9}, "slowing": {"epochs": {"work": [1, 64, 10], "usual": [0.40386266000007254, 0.501243433999889]}, "stretch_start": {"fit": 1, "epoch": 3, "epochs": 3, "step": 1, "steps": 64, "elapsed_seconds": 0.4194799049998892, "step_seconds": 0.0017094450000740835, "step_max_seconds": 0.0017094450000740835}}, "pace_since": {"fit": 1, "epoch": 3, "epochs": 3, "step": 1, "steps": 64, "elapsed_seconds": 0.4194799049998892, "step_seconds": 0.0017094450000740835, "step_max_seconds": 0.0017094450000740835}, "stage": 1, "fit": 1, "load": {"sums": {"cpu_percent": [90.3, 5], "process_cpu_percent": [87.5, 5], "steal_percent": [2.5, 5], "cpu_throttled_percent": [0.0, 5], "cpu_mhz": [12980.5, 5]}, "span": {"cpu_percent": [307.7, 7], "process_cpu_percent": [307.5, 7], "steal_percent": [0.0, 7], "cpu_throttled_percent": [0.0, 7], "cpu_mhz": [18172.7, 7]}, "peaks": {"process_memory_bytes": 845516800.0}, "has_begun": true, "has_trained": true}}','{}',NULL,'admin',NULL,'["a", "b"]','Why.','{"commit": "3f2a9c1"}','{}',10,4.52553046999980779219e-01,1.41419885302424495421e+03);
INSERT INTO "runs" VALUES(2,'9a4f2f348008','e53ec13560de','Été','queue','script-28ebae41306dc6e7','train.py','9a4f2f348008 e53ec13560de été admin a b why. train.py script-28ebae41306dc6e7 cpu test cpu','{}','[]',NULL,NULL,2,1,NULL,'cpu','cpu','Test CPU',NULL,'queued',NULL,NULL,0,0,NULL,NULL,NULL,1.798750377741771698e+09,NULL,NULL,'{}','{}',NULL,'admin',NULL,'["a", "b"]','Why.','{"commit": "3f2a9c1"}','{}',NULL,NULL,NULL);
INSERT INTO "runs" VALUES(3,'aaaaaaaaaaaa',NULL,'other.py','command',NULL,'other.py','aaaaaaaaaaaa other.py admin','{}','[]',NULL,NULL,1,0,NULL,NULL,NULL,NULL,NULL,'succeeded',NULL,NULL,1,0,NULL,NULL,1.79875037800755691527e+09,1.79875037800129890437e+09,1.79875037800129890437e+09,1.79875037800130105022e+09,'{}','{}',NULL,'admin',NULL,'[]',NULL,'{}','{"troubles": ["0123456789abcdef"]}',NULL,NULL,NULL);
INSERT INTO "runs" VALUES(4,'c6db104c8d62',NULL,'pasted log','log',NULL,NULL,'c6db104c8d62 pasted log admin','{}','[]',NULL,NULL,1,0,NULL,NULL,NULL,NULL,NULL,'succeeded',NULL,NULL,1,0,NULL,NULL,1798750378.03038,1.79875037802708935734e+09,NULL,1.79875037802708935734e+09,'{"timing": {"epoch_seconds": 1.0, "epoch_seconds_min": 1.0, "epoch_seconds_max": 1.0, "step_seconds": 0.02, "warmup_seconds": 3.0, "steady_epochs": 1, "stage": 1, "stages": 1}, "epochs_done": 2, "epochs_summarised": 2, "metrics": {"loss": 0.5}, "metrics_stage": 1, "slowing": {"epochs": {"work": [1, 50, null], "usual": [1.0]}}, "stage": 1, "fit": 1, "load": {"has_begun": true, "has_trained": true}}','{}',NULL,'admin',NULL,'[]',NULL,'{}','{}',NULL,1.0,NULL);
CREATE TABLE script_profiles (
	attempt_key INTEGER NOT NULL, 
	profile JSON NOT NULL, 
	CONSTRAINT pk_script_profiles PRIMARY KEY (attempt_key), 
	CONSTRAINT fk_script_profiles_attempt_key FOREIGN KEY(attempt_key) REFERENCES attempts ("key") ON DELETE CASCADE
);
INSERT INTO "script_profiles" VALUES(2,'{"seconds": 4.0, "accounted_seconds": 4.0, "phases": {"preparation": 4.0}, "lines": [{"file": "data/cut.py", "line": 2, "function": "cut", "seconds": 3.0, "phases": {"preparation": 3.0}, "library": "numpy.stack"}, {"file": "train.py", "line": 3, "function": "<module>", "seconds": 1.0, "phases": {"preparation": 1.0}}], "frames": [{"file": "train.py", "line": 3, "function": "<module>"}, {"file": "data/cut.py", "line": 2, "function": "cut"}, {"file": "", "line": 0, "function": "numpy.stack"}], "stacks": [{"frames": [0, 1, 2], "seconds": 3.0}, {"frames": [0], "seconds": 1.0}]}');
CREATE TABLE scripts (
	id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	file_name TEXT NOT NULL, 
	size_bytes INTEGER NOT NULL, 
	created_at DOUBLE NOT NULL, 
	details JSON NOT NULL, 
	content BLOB, owner TEXT, 
	CONSTRAINT pk_scripts PRIMARY KEY (id)
);
INSERT INTO "scripts" VALUES('script-28ebae41306dc6e7','script','train.py',544,1.79875037761498117452e+09,'{"parameters": [], "notes": []}',X'696D706F72742074696D650A696D706F7274206B657261732C206E756D7079206173206E700A0A636C61737320436C6F636B286B657261732E63616C6C6261636B732E43616C6C6261636B293A0A20202020646566206F6E5F65706F63685F626567696E2873656C662C2065706F63682C206C6F67733D4E6F6E65293A0A202020202020202073656C662E626567616E203D2074696D652E74696D6528290A202020202020202074696D652E736C65657028302E32202B20302E31202A2065706F6368290A20202020646566206F6E5F65706F63685F656E642873656C662C2065706F63682C206C6F67733D4E6F6E65293A0A20202020202020207072696E742822636C6F636B222C2073656C662E626567616E2C2074696D652E74696D652829290A0A782C2079203D206E702E72616E646F6D2E72616E64283634302C2038292C206E702E72616E646F6D2E72616E64283634302C2031290A6D6F64656C203D206B657261732E53657175656E7469616C285B6B657261732E496E7075742828382C29292C206B657261732E6C61796572732E44656E73652831295D290A6D6F64656C2E636F6D70696C652822736764222C20226D736522290A6D6F64656C2E66697428782C20792C2062617463685F73697A653D31302C2065706F6368733D332C2063616C6C6261636B733D5B436C6F636B28295D2C20766572626F73653D32290A6D6F64656C2E736176652822747261696E65642E6B6572617322290A','admin');
CREATE TABLE series_chunks (
	"key" INTEGER NOT NULL, 
	stream TEXT NOT NULL, 
	sealed BOOLEAN NOT NULL, 
	start_time DOUBLE NOT NULL, 
	end_time DOUBLE NOT NULL, 
	row_count INTEGER NOT NULL, 
	names TEXT NOT NULL, 
	rollup BLOB, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_series_chunks PRIMARY KEY ("key")
);
INSERT INTO "series_chunks" VALUES(3,'samples/2',1,1798270237.291,1798270246.891,49,'cpu_percent,iowait_percent,steal_percent,cpu_throttled_percent,cpu_mhz,memory_used_bytes,process_cpu_percent,process_memory_bytes',X'BE9F5247DBCBDA4158396C47DBCBDA4125067947DBCBDA41BE9F9247DBCBDA418B6C9F47DBCBDA412506B947DBCBDA41F2D2C547DBCBDA418B6CDF47DBCBDA415839EC47DBCBDA41F2D20548DBCBDA41BE9F1248DBCBDA4158392C48DBCBDA4125063948DBCBDA41BE9F5248DBCBDA418B6C5F48DBCBDA4125067948DBCBDA41F2D28548DBCBDA418B6C9F48DBCBDA415839AC48DBCBDA41F2D2C548DBCBDA41BE9FD248DBCBDA415839EC48DBCBDA412506F948DBCBDA41BE9F1249DBCBDA418B6C1F49DBCBDA4125063949DBCBDA41F2D24549DBCBDA418B6C5F49DBCBDA4158396C49DBCBDA41F2D28549DBCBDA41BE9F9249DBCBDA415839AC49DBCBDA412506B949DBCBDA41CDCCCCCCCC4C5240CDCCCCCCCC0C454066666666662647409A999999995946406666666666A6494000000000000049409A999999999946406666666666A649403333333333334A409A999999991941403333333333B33F40666666666626474000000000008044400000000000C047400000000000C0444000000000008046400000000000803440000000000000444000000000008046406666666666664840666666666626474000000000004045400000000000C04240CDCCCCCCCCCC2E400000000000003F4000000000000004400000000000000000CDCCCCCCCC4C3D4066666666666614406666666666A64940000000000000494000000000000049406666666666A6494033333333333303409A99999999991F4033333333333303403333333333331540000000000000000000000000000000000000000000000000333333333333134000000000000000006666666666662A4000000000008033409A99999999991340CDCCCCCCCCCC1E4000000000000004403333333333331D4000000000000014403333333333333C400000000000001E400000000000001440333333333333034033333333333303400000000000001E406666666666A6404000000000000000000000000000000000000000000000000000000000000000000000000000000000CDCCCCCCCCCC45400000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000033333333333303400000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000440000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440333333333348A440000000004843C24100000000780FC24100000000C8F0C1410000000000D3C1410000000098CDC1410000000098CCC14100000000B0D0C14100000000A0C9C14100000000A0C9C1410000000080AEC14100000000D09BC141000000007005C241000000003866C2410000000090DBC24100000000303EC34100000000400CC44100000000380DC44100000000704BC4410000000028B4C44100000000C851C541000000007081C54100000000883BC64100000000C889C6410000000038BDC7410000000038BDC74100000000A829C741000000003839C741000000003839C741000000003838C741000000009841C74100000000A041C74100000000D841C74100000000D841C7419A999999991952400000000000404540000000000040454000000000000049400000000000C047400000000000004940000000000000494000000000008046400000000000C04740000000000000444000000000004040400000000000C0474000000000008046400000000000404540000000000040454000000000008046400000000000003440000000000040454000000000008046400000000000C047400000000000C047400000000000004440000000000080414000000000000034400000000000003E4000000000000000000000000000003E400000000000000000000000000000244000000000000049400000000000004940000000000000494000000000000049400000000000DE8A41000000000087944100000000C05297410000000000689B410000000060ACAD4100000000502CB4410000000000E7BC4100000000E06DC04100000000E07BC0410000000078F6C041000000007842C1410000000000DFC14100000000584AC24100000000A0C1C241000000008826C341000000006857C441000000006859C44100000000B038C5410000000038A8C54100000000F049C64100000000F05FC641000000003039C74100000000D09EC7410000000078BBC84100000000A0EFC84100000000D81DC94100000000D81EC94100000000D81FC941000000004025C94100000000C031C94100000000C031C94100000000C832C94100000000C832C941',X'785EEDD64F681C551C07F00749E6141192280469D78313B6124AEC48D9B1B69DA4D96CB6E6A07B717290785A721821E025C143D64368752E2188662D387B9052642D8BF660D00EDBD6D42D6E218C20C582E945F45030EC41D29BBCEFF7F7266635A0BD08D685D90FBFDFFCDE9F79FB867D71542ADCFDF687F1309883BE1B40DB5A829D6405C6D11A0C8308FA6E1DDAD606EC249B308E121806DBD077EF43DB7A003B49DFB4368E06601864A0EF8E42DB726127C9C3382AC1309883BE1B40DB5A829D6405C6D11A0C8308FA6E1DDAD606EC249B308E121806DBD077EF43DB7A003B495F511B4703300C32D07747A16DB9B093E4611C956018CC41DF0DA06D2DC14EB202E3680D8641047DB70E6D6B032A7C76976FB7DBEDF64CC983FD79EFC36AB55A1D2E7865FD1929309E9DA2D522F3178B9E6EADD49EBC3F95DE77F039CB76C3E35237E9E9ACF3F9698E3733C1FA9102E3FE3CEB2A93B459104D2C56A6C433E2F354EDDDD7DD96CBD369FF98C7ACCC6F44FAF564BCE604C76F1F155F605EB9E269B197564E50A514EA674EB2DFF290E40F5E277D57AF9BBE5D4ED77177592F8BE3F470BDAA1999472FD7CBE9119F90FA832F5DE538837FAAD3C395CBCF4AFE195A71388F7256C61D4CC7E1F88759A7CC3C0EA5EAAC5243697B9D759C17A5DEB41B927AF35C7BFD03A747EA4CFD11F677D193F89F5F9C77FE21DBEF2E3F4CABBF6AA09FCE499FEFBFFEDDFB883CE7A3F38C7AF73AD31FF37DFDDF7F4DBDDDA6CF5C1FD7FAC7E9E2E3B4B5730D667FA2EA3BBA7EBBCB36E3C696788BD6BA545719572ED3AD0BF497EFE9421FC7CD95E9D337E9EA5D3A76EA06DCBA4EBDFEAF61EE31BA9EA10B2FD1EC15FAC5539BB0F50A5D789B662FD3F3276EC2D63B34BBFC0DCC5DDDEFA5238C1BC768CE3DC01CF38D93747D9CD6C43B07A8CF4BF81F1B2EE17751E6FC6034E721733E31E71793EFD6D4997C5A3FB95FCFFC1F4ADED499F666FCEEB83BDF9C60ACE4BCD47DDFB4EFEEDFC4E9F9CA9CE7A49FCA719A9E974E89E6EA8AD3F3939C43D2FE8B7FCF1FDFC5EFE39556A13AF71E6C963E80DE9355A8E62FC0D7EB9FC231AB015F1EBD02D5CF5FC17BAF35E91BE25BB4F6195DFC4D9CE07BD0A853B54DFDB3DCFF954F68ED1A3D3FC2F760F5069D7F95FB7D7E96DE7B933672DCE7B94B746788FB7CA728CE89E7E898ECEBAD8FA8FF7E0B2E7E496BBFD23B876EEDF7B0C4C60CF56CDA3C2A3EB7DFD631C67FF47716A1DBA7');
INSERT INTO "series_chunks" VALUES(4,'steps/2',1,1.7982702449102487564e+09,1.79827024541423130033e+09,2,'step_seconds,step_max_seconds',X'84413A49DBCBDA41C4825A49DBCBDA410000F889F599553F0000A897EE015C3F0000F889F599553F0000A897EE015C3F',X'785E6B71B4F2BC7DFA96E391A62830CDC0F0A3F3EBCC507B068615D3DF31C6D8A3F3013285158C');
CREATE TABLE sessions (
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT pk_sessions PRIMARY KEY (digest)
);
CREATE TABLE sources (
	attempt_key INTEGER NOT NULL, 
	file TEXT NOT NULL, 
	text TEXT, 
	reason TEXT, 
	CONSTRAINT pk_sources PRIMARY KEY (attempt_key, file), 
	CONSTRAINT fk_sources_attempt_key FOREIGN KEY(attempt_key) REFERENCES attempts ("key") ON DELETE CASCADE
);
INSERT INTO "sources" VALUES(2,'train.py','import data
password = "***"
data.cut()
',NULL);
INSERT INTO "sources" VALUES(2,'data/cut.py','def cut():
    return slow(''<b>é</b>'')
',NULL);
CREATE TABLE "tokens" (
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT pk_tokens PRIMARY KEY (name), 
	CONSTRAINT uq_tokens_digest UNIQUE (digest)
);
CREATE INDEX ix_jobs_status_key ON jobs (status, "key");
CREATE INDEX ix_series_chunks_stream_sealed_start_time ON series_chunks (stream, sealed, start_time);
CREATE INDEX ix_runs_job_id ON runs (job_id);
CREATE INDEX ix_runs_judged_by ON runs (judged_by);
CREATE INDEX ix_runs_script ON runs (script);
CREATE INDEX ix_runs_status_key ON runs (status, "key");
CREATE UNIQUE INDEX ix_jobs_idempotency_key_owner ON jobs (idempotency_key, owner);
CREATE INDEX ix_runs_owner_started_at ON runs (owner, started_at);
CREATE INDEX ix_jobs_created_at_key ON jobs (created_at, "key");
CREATE INDEX ix_runs_created_at_key ON runs (created_at, "key");
CREATE INDEX ix_runs_ended_at_key ON runs (ended_at, "key");
CREATE INDEX ix_runs_batch_size_key ON runs (batch_size, "key");
CREATE INDEX ix_runs_epoch_seconds_key ON runs (epoch_seconds, "key");
CREATE INDEX ix_runs_samples_per_second_key ON runs (samples_per_second, "key");
CREATE INDEX ix_runs_status_created_at_key ON runs (status, created_at, "key");
CREATE INDEX ix_runs_name_key ON runs (lower(substr(name, 1, 200)), "key");
CREATE INDEX ix_runs_device_key ON runs (lower(substr(coalesce(nullif(device_kind, 'gpu'), device_name, device), 1, 200)), "key");
CREATE INDEX ix_jobs_unanswered ON jobs ("key") WHERE answer IS NULL;
CREATE INDEX ix_notifications_destination_due_at ON notifications (destination, due_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',1);
INSERT INTO "sqlite_sequence" VALUES('runs',4);
INSERT INTO "sqlite_sequence" VALUES('attempts',4);
COMMIT;
