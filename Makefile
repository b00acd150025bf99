PYTHON ?= python3
BACKEND ?= tensorflow
VENV ?= $(if $(filter jax,$(BACKEND)),.venv-jax,.venv)
DATA_DIR ?= datasets
RUN := KERAS_BACKEND=$(BACKEND) $(VENV)/bin/python

# Without an NVIDIA GPU, several gigabytes of CUDA libraries would go unused.
HAS_GPU := $(shell nvidia-smi -L 2>/dev/null | grep -m1 '^GPU')
HAS_BFLOAT16 := $(HAS_GPU)$(shell grep -sm1 -o _bf16 /proc/cpuinfo)
HAS_AVX512 := $(shell grep -sm1 -o avx512bw /proc/cpuinfo)
WITHOUT_CUDA := sed -e 's/\[and-cuda\]//' -e '/^nvidia-/d'
NEEDS_tensorflow := $(if $(HAS_GPU),cat,$(WITHOUT_CUDA)) requirements.txt
NEEDS_jax := sed '/^-r /d' requirements-jax.txt $(if $(HAS_GPU),requirements-jax-cuda.txt)
INSTALLED := $(VENV)/installed$(if $(HAS_GPU),-with-cuda)

.PHONY: install constraints demo results bench test test-all quick rehearsal lint

install: $(INSTALLED)

$(INSTALLED): $(wildcard requirements*.txt) constraints/$(BACKEND).txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 14) else \
		"this needs Python 3.11, 3.12 or 3.13; name one with make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(NEEDS_$(BACKEND)) > $(VENV)/requirements.txt
	$(RUN) -m pip install --quiet --no-compile --constraint=constraints/$(BACKEND).txt \
		-r $(VENV)/requirements.txt -r requirements-dev.txt
	touch $@

# Pins the newest versions within the bounds. It needs uv. PyPI drops old nightlies, so none is pinned.
PIN := uv pip compile --quiet --universal --python-version=3.11 --no-annotate --no-header --upgrade
constraints:
	$(PIN) requirements.txt requirements-dev.txt -o constraints/tensorflow.txt
	$(PIN) requirements-jax-cuda.txt requirements-dev.txt --no-emit-package=tfp-nightly \
		-o constraints/jax.txt

# The dense VAE trains ten times as fast on a CPU as LIMix's own convolutional one.
demo: install
	$(RUN) train_unsupervised.py --scale=small --run_dir=runs/demo/limix --max_components=2 \
		--network=grey --image_size=28 --likelihood=calibrated --prior=fitted --epochs=8 \
		--tasks=mnist_sample,fashion_sample,mnist_sample+mirror --test_images=500
	$(RUN) train_ocm.py --scale=small --run_dir=runs/demo/ocm \
		--stream=mnist_sample --method=dynamic_ocm --epochs=10 --evaluate_every=3
	$(RUN) evaluate.py runs/demo/limix runs/demo/ocm --report=runs/demo/report.html
	$(RUN) compare.py --methods=finetune,er,er_ace --seeds=3 --scale=small --workers=2 \
		--stream=mnist_sample+together=2 --objective=classification --memory_budget=200 \
		--batch_size=10 --runs_dir=runs/demo/comparison

results: install
	$(RUN) reproduce.py --report_only --runs_dir=results --data_dir=$(DATA_DIR)
	mv results/results.md docs/results.md
	$(RUN) -m results.headline
	$(RUN) -m results.budgets

# JAX's TensorFlow Probability cannot share an environment with TensorFlow's.
$(VENV)-bench/installed: requirements-jax.txt
	$(PYTHON) -m venv $(VENV)-bench
	$(VENV)-bench/bin/python -m pip install --quiet -r $< torch $(if $(HAS_GPU),'jax[cuda12]')
	touch $@

# OpenBLAS runs at half speed on a CPU that it does not recognise, which would ease the limit.
bench: install $(VENV)-bench/installed
	$(if $(HAS_AVX512),OPENBLAS_CORETYPE=SkylakeX) $(RUN) -m benchmarks \
		--peers=$(VENV)-bench/bin/python $(if $(HAS_BFLOAT16),--bfloat16) $(FLAGS)

PYTEST := $(RUN) -m pytest --numprocesses=2 --dist=worksteal

test: install
	$(PYTEST) -m "not slow"

test-all: test
	$(PYTEST) -m slow

quick: install
	$(PYTEST) -m "not slow and not pin"

rehearsal: install
	$(RUN) -m benchmarks.rehearsal $(FLAGS)

lint: install
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy
	$(VENV)/bin/lint-imports
