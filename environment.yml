# From the repository's root: micromamba create -f environment.yml
name: cvu
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  # analysis
  - beautifulsoup4
  - click>=8.2
  - filelock>=3.25
  - ipykernel
  - jinja2
  - jupytext>=1.17
  - latex2mathml
  - markdown-it-py
  - matplotlib-base>=3.10
  - mdit-py-plugins
  - nh3>=0.3
  - numpy>=2
  - openpyxl
  - pandas>=3
  - papermill>=2.6
  - pillow>=11
  - platformdirs
  - psutil
  - pyarrow
  - pydantic>=2.8
  - pyyaml
  - scikit-learn
  - scipy>=1.15
  - seaborn-base>=0.13.2
  - tqdm
  # models
  - num2words
  - open-clip-torch>=3.3
  - peft>=0.18.1
  - protobuf
  - pytorch-cpu>=2.11
  - sentencepiece
  - torchvision
  - transformers>=5.17
  # notebooks and tests
  - hatchling
  - hypothesis
  - jupyterlab
  - mypy
  - myst-nb
  - nbval
  - openai
  - pytest>=8.4
  - pytest-xdist>=3.8
  - ruff
  - sphinx>=9
  - sphinx-book-theme
  - sphinx-copybutton
  - pip
  - pip:
      - import-linter
      - playwright
      - shapiq  # for one test
      - --editable .
