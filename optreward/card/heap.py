"""The arrays and lists that users' code makes, in place of Numba's own runtime.

Each call of the callback has a stretch of `SCRATCH` bytes, which it fills from the bottom. A block
is taken back once it and all those above it are out of use. The stretch begins with the address of
the top block, and a block with these words, of which Numba knows the first and the fourth:

    references, the block below, where the next may start, its data, the size of that
"""

SCRATCH = 32_768

DEFINITIONS = f"""
declare ptr @card.scratch_of_thread()
declare void @llvm.trap()
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

; The first block is never out of use.
define void @card.clear_scratch(ptr %scratch) {{
  %slot = call ptr @card.scratch_of_thread()
  store ptr %scratch, ptr %slot
  %first = getelementptr i64, ptr %scratch, i64 1
  store ptr %first, ptr %scratch
  store i64 1, ptr %first
  %next_at = getelementptr i64, ptr %first, i64 2
  %next = getelementptr i64, ptr %first, i64 5
  store ptr %next, ptr %next_at
  ret void
}}

define ptr @NRT_MemInfo_alloc(i64 %size) {{
  %slot = call ptr @card.scratch_of_thread()
  %scratch = load ptr, ptr %slot
  %below = load ptr, ptr %scratch
  %start_at = getelementptr i64, ptr %below, i64 2
  %block = load ptr, ptr %start_at
  %data = getelementptr i64, ptr %block, i64 6
  %longer = add i64 %size, 15
  %padded = and i64 %longer, -16
  %next = getelementptr i8, ptr %data, i64 %padded
  %end = getelementptr i8, ptr %scratch, i64 {SCRATCH}
  %is_small = icmp ult i64 %size, {SCRATCH}
  %ends_within = icmp ule ptr %next, %end
  %fits = and i1 %is_small, %ends_within
  br i1 %fits, label %make, label %refuse
make:
  store i64 1, ptr %block
  %below_at = getelementptr i64, ptr %block, i64 1
  store ptr %below, ptr %below_at
  %next_at = getelementptr i64, ptr %block, i64 2
  store ptr %next, ptr %next_at
  %data_at = getelementptr i64, ptr %block, i64 3
  store ptr %data, ptr %data_at
  %size_at = getelementptr i64, ptr %block, i64 4
  store i64 %size, ptr %size_at
  store ptr %block, ptr %scratch
  ret ptr %block
refuse:
  ret ptr null
}}

define ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 %alignment) {{
  %block = call ptr @NRT_MemInfo_alloc(i64 %size)
  ret ptr %block
}}

define ptr @NRT_MemInfo_new_varsize(i64 %size) {{
  %block = call ptr @NRT_MemInfo_alloc(i64 %size)
  ret ptr %block
}}

; Without its destructor, the arrays in a list stay in use until the call ends.
define ptr @NRT_MemInfo_new_varsize_dtor(i64 %size, ptr %destructor) {{
  %block = call ptr @NRT_MemInfo_alloc(i64 %size)
  ret ptr %block
}}

; So does the new block of a list that has grown.
define ptr @NRT_MemInfo_varsize_realloc(ptr %block, i64 %size) {{
  %data_at = getelementptr i64, ptr %block, i64 3
  %data = load ptr, ptr %data_at
  %size_at = getelementptr i64, ptr %block, i64 4
  %old_size = load i64, ptr %size_at
  %grows = icmp ugt i64 %size, %old_size
  br i1 %grows, label %grow, label %stay
stay:
  ret ptr %data
grow:
  %other = call ptr @NRT_MemInfo_alloc(i64 %size)
  %failed = icmp eq ptr %other, null
  br i1 %failed, label %refuse, label %move
refuse:
  ret ptr null
move:
  %new_data = getelementptr i64, ptr %other, i64 6
  call void @llvm.memcpy.p0.p0.i64(ptr %new_data, ptr %data, i64 %old_size, i1 false)
  store ptr %new_data, ptr %data_at
  store i64 %size, ptr %size_at
  ret ptr %new_data
}}

; Numba takes these bytes for the values in an error's message, just before the call fails.
define ptr @NRT_Allocate(i64 %size) {{
  %block = call ptr @NRT_MemInfo_alloc(i64 %size)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %stop, label %give
stop:
  call void @llvm.trap()
  unreachable
give:
  %data = getelementptr i64, ptr %block, i64 6
  ret ptr %data
}}

define void @NRT_Free(ptr %data) {{
  ret void
}}

; The strides of a reshaped array. It gives 0 unless the items lie in a row, in C's order.
define i32 @numba_attempt_nocopy_reshape(
  i64 %axes, ptr %shape, ptr %strides, i64 %new_axes, ptr %new_shape, ptr %new_strides,
  i64 %item_size, i32 %is_fortrans
) {{
start:
  br label %check
check:
  %left = phi i64 [%axes, %start], [%axis, %compare]
  %expected = phi i64 [%item_size, %start], [%longer, %compare]
  %is_checked = icmp eq i64 %left, 0
  br i1 %is_checked, label %fill, label %compare
compare:
  %axis = sub i64 %left, 1
  %length_at = getelementptr i64, ptr %shape, i64 %axis
  %length = load i64, ptr %length_at
  %stride_at = getelementptr i64, ptr %strides, i64 %axis
  %stride = load i64, ptr %stride_at
  %longer = mul i64 %expected, %length
  %is_short = icmp sle i64 %length, 1
  %is_expected = icmp eq i64 %stride, %expected
  %holds = or i1 %is_short, %is_expected
  br i1 %holds, label %check, label %refuse
fill:
  %unfilled = phi i64 [%new_axes, %check], [%new_axis, %write]
  %new_stride = phi i64 [%item_size, %check], [%wider, %write]
  %is_filled = icmp eq i64 %unfilled, 0
  br i1 %is_filled, label %done, label %write
write:
  %new_axis = sub i64 %unfilled, 1
  %new_stride_at = getelementptr i64, ptr %new_strides, i64 %new_axis
  store i64 %new_stride, ptr %new_stride_at
  %new_length_at = getelementptr i64, ptr %new_shape, i64 %new_axis
  %new_length = load i64, ptr %new_length_at
  %wider = mul i64 %new_stride, %new_length
  br label %fill
done:
  ret i32 1
refuse:
  ret i32 0
}}

define void @NRT_incref(ptr %block) {{
  %is_none = icmp eq ptr %block, null
  br i1 %is_none, label %done, label %count
count:
  %references = load i64, ptr %block
  %more = add i64 %references, 1
  store i64 %more, ptr %block
  br label %done
done:
  ret void
}}

define void @NRT_decref(ptr %block) {{
  %is_none = icmp eq ptr %block, null
  br i1 %is_none, label %done, label %count
count:
  %references = load i64, ptr %block
  %fewer = sub i64 %references, 1
  store i64 %fewer, ptr %block
  %slot = call ptr @card.scratch_of_thread()
  %scratch = load ptr, ptr %slot
  br label %look
look:
  %top = load ptr, ptr %scratch
  %uses = load i64, ptr %top
  %is_unused = icmp eq i64 %uses, 0
  br i1 %is_unused, label %take_back, label %done
take_back:
  %below_at = getelementptr i64, ptr %top, i64 1
  %below = load ptr, ptr %below_at
  store ptr %below, ptr %scratch
  br label %look
done:
  ret void
}}
"""
