"""The small language in which a rule tests a value, such as `{ max = 100 }`. It is pure."""

from qualify.value_tests.comparing import Difference, ValueTest, compile_table, compile_test
from qualify.value_tests.mistakes import mistake_in_a_test

__all__ = ["Difference", "ValueTest", "compile_table", "compile_test", "mistake_in_a_test"]
