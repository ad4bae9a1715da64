from . import fast

sample = fast.sample
