<View className="leaf">
  <Style>
    .leaf { display: flex; flex-wrap: wrap; gap: 24px; }
    .leaf-photos { flex: 3 1 380px; min-width: 0; }
    .leaf-form { flex: 2 1 260px; }
  </Style>
  <View className="leaf-photos">
    <!-- The zoom buttons would take Shift+1 and Shift+2. By default, a small picture is enlarged past its frame. -->
    <Image name="photos" valueList="$pictures" defaultZoom="auto" zoom="true" zoomControl="false" maxWidth="100%" maxHeight="65vh"/>
    <Text name="answers" value="$answers" selectionEnabled="false"/>
  </View>
  <!-- The task list shows a column as a thumbnail only if an Image has it as `value`, which excludes `valueList`. -->
  <View style="display: none"><Image name="thumbnail" value="$pictures" zoom="false" zoomControl="false"/></View>
  <View className="leaf-form">
    <Header value="$heading"/>
    <Choices name="label" toName="photos" value="$options" choice="single-radio" required="true"
             requiredMessage="Choose a class, or Cannot tell."/>
    <Header value="A second deficiency (Shift + key)" size="5"/>
    <Choices name="second" toName="photos" value="$second_options" choice="single" layout="select"/>
    <Header value="Note to the farmer" size="5"/>
    <TextArea name="note" toName="photos" rows="2" maxSubmissions="1" editable="true" showSubmitButton="false"/>
  </View>
</View>
