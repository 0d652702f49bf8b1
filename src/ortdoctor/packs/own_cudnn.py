"""Old form: import from packs.own_libraries."""

from ortdoctor.packs.own_libraries import take_in_libraries

take_in_cudnn = take_in_libraries
